---
- name: Do the work, so that a failure still gets its line in the summary
  block:
    - name: Begin
      ansible.builtin.import_role:
        name: common
        tasks_from: begin

    - name: Set up waitscope's web server
      ansible.builtin.import_tasks: server.yml
  rescue:
    - name: Note the failure
      ansible.builtin.import_role:
        name: common
        tasks_from: failed

- name: Sum up
  ansible.builtin.import_role:
    name: common
    tasks_from: summary

---
- name: Set up or remove the server
  vars:
    __waitscope_service:
      name: waitscope-serve
      user: waitscope-serve
      home: "{{ __waitscope_data }}"
      unit: "{{ lookup('ansible.builtin.file', role_path ~ '/../server/files/waitscope-serve.service') }}"
      variable: WAITSCOPE_SERVE_FLAGS
      flags: "{{ __waitscope_serve_flags + waitscope_serve_flags }}"
  block:
    - name: Set up the server
      ansible.builtin.include_tasks: add.yml
      when: waitscope_state != 'absent'

    - name: Remove the server
      ansible.builtin.include_role:
        name: common
        tasks_from: service_remove
      when: waitscope_state == 'absent'

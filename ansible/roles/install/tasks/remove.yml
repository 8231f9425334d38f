---
- name: Ask for installed packages
  ansible.builtin.command:
    argv: "{{ item.query }}"
  loop: "{{ __waitscope_managers.values() | list }}"
  loop_control:
    label: "{{ item.query[0] }}"
  register: __waitscope_packages
  changed_when: false
  failed_when: false
  check_mode: false

- name: Remove the package
  ansible.builtin.command:
    argv: "{{ item.item.remove }}"
  loop: "{{ __waitscope_packages.results | selectattr('stdout', 'defined') | selectattr('stdout', 'match', 'installed') }}"
  loop_control:
    label: "{{ item.stdout }}"
  changed_when: true

- name: Remove the program
  # The module `file` would take a whole folder, were one named by mistake.
  ansible.builtin.command:
    argv: [unlink, "{{ item }}"]
    removes: "{{ item }}"
  loop: ["{{ waitscope_program }}", "{{ __waitscope_stamp }}"]

- name: Note the outcome
  ansible.builtin.set_fact:
    waitscope_outcome: {status: ok, text: "waitscope {{ 'would be' if ansible_check_mode else 'is' }} absent. Captures and the server's data stay.", files: []}

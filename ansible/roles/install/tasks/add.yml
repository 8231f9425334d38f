---
- name: Look at the source
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  ansible.builtin.stat:
    path: "{{ __waitscope_source }}"
    checksum_algorithm: sha256
    get_mime: false
    get_attributes: false
  register: __waitscope_file

- name: Check the source
  ansible.builtin.assert:
    quiet: true
    that: __waitscope_file.stat.checksum is defined
    fail_msg: the controller has no readable file {{ __waitscope_source }}. Set waitscope_source to waitscope's static program, .deb or .rpm

- name: Install it by its kind
  ansible.builtin.include_tasks:
    file: "{{ 'package.yml' if __waitscope_kind in __waitscope_managers else 'program.yml' }}"

- name: Ask the program for its version
  ansible.builtin.command:
    argv: ["{{ waitscope_program }}", --version]
  register: __waitscope_version
  changed_when: false

- name: Note the outcome
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: ok
      text: >-
        {{ 'nothing to do' if not __waitscope_differs else 'would install' if ansible_check_mode else 'installed' }}:
        {{ __waitscope_source if ansible_check_mode else __waitscope_version.stdout | truncate(80) }} at {{ waitscope_program }}
      files: []

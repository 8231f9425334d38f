---
- name: Install or remove
  ansible.builtin.include_tasks:
    file: "{{ 'remove.yml' if waitscope_state == 'absent' else 'add.yml' }}"

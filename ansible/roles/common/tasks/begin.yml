---
- name: Forget an earlier role's outcome
  ansible.builtin.set_fact:
    waitscope_outcome: {status: unreachable, text: it did not answer, files: []}

- name: Check the variables
  ansible.builtin.assert:
    quiet: true
    that:
      - waitscope_program is match('/[\w./+-]+\Z')
      - waitscope_remote_tmp is match('/')
      - waitscope_pid | string is match('([1-9][0-9]*)?\Z')
      - waitscope_max_size_mb | int > 0
      - waitscope_patience | int > 0

- name: Reach the host
  become: false
  vars:
    ansible_become: false
  ansible.builtin.command:
    argv: [id, -u]
  register: __waitscope_login
  changed_when: false
  check_mode: false

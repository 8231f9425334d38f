---
- name: Make a private folder for the results
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
    __waitscope_place: "{{ __waitscope_new_folder | default(__waitscope_folder) }}"
  ansible.builtin.file:
    path: "{{ __waitscope_place }}"
    state: directory
    mode: "{{ omit if __waitscope_place is directory else '0700' }}"
  changed_when: false

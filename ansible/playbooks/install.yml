---
- name: Install waitscope
  hosts: all
  become: true
  gather_facts: false
  roles:
    - install

---
- name: Install waitscope
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - install

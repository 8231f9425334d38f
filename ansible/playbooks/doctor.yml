---
- name: Check the hosts and their databases
  hosts: all
  become: true
  gather_facts: false
  roles:
    - doctor

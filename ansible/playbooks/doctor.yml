---
- name: Check the hosts and their databases
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - doctor

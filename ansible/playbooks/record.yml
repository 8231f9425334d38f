---
- name: Record all hosts at once
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - record

---
- name: Record all hosts at once
  hosts: all
  become: true
  gather_facts: false
  roles:
    - record

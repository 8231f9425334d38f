---
- name: Fetch the always-on recorder's files
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - fetch

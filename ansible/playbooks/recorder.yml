---
- name: Set up the always-on recorder
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - recorder

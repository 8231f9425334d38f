---
- name: Set up waitscope's web server
  hosts: all
  become: true
  gather_facts: false
  strategy: linear
  roles:
    - server

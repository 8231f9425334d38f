---
- name: Check that passwords will not cross a network in the clear
  ansible.builtin.assert:
    quiet: true
    that:
      - (waitscope_tls_cert == '') == (waitscope_tls_key == '')
      - waitscope_listen is match('(127[.][0-9.]+|\[::1\]):') or waitscope_tls_cert != '' or waitscope_behind_proxy | bool
    fail_msg: set both waitscope_tls_cert and waitscope_tls_key, or waitscope_behind_proxy, or have waitscope_listen be a loopback address

- name: Write the service's files
  ansible.builtin.import_role:
    name: common
    tasks_from: service_files

- name: Look for Ansible
  ansible.builtin.find:
    paths: [/usr/bin, /usr/local/bin]
    patterns: [ansible-playbook]
    file_type: any
  register: __waitscope_ansible

- name: Install Ansible, which the server runs
  ansible.builtin.package:
    name: ansible-core
  when: __waitscope_ansible.matched == 0

- name: Make the server's folders
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner }}"
    group: waitscope-serve
    mode: "{{ item.mode }}"
  loop:
    - {path: "{{ __waitscope_data }}", owner: waitscope-serve, mode: "0700"}
    - {path: "{{ __waitscope_tls }}", owner: root, mode: "0750"}
  loop_control:
    label: "{{ item.path }}"

- name: Copy the certificate and its key
  ansible.builtin.copy:
    src: "{{ item.source | expanduser | realpath }}"
    dest: "{{ __waitscope_tls }}/{{ item.name }}"
    owner: root
    group: waitscope-serve
    mode: "0640"
  loop:
    - {source: "{{ waitscope_tls_cert }}", name: cert.pem}
    - {source: "{{ waitscope_tls_key }}", name: key.pem}
  loop_control:
    label: "{{ item.name }}"
  when: waitscope_tls_cert != ''
  diff: false
  register: __waitscope_certified

- name: Make the first admin
  ansible.builtin.command:
    argv: [runuser, -u, waitscope-serve, --, "{{ waitscope_program }}", serve, admin, "--data={{ __waitscope_data }}", --if-none, --, "{{ waitscope_admin }}"]
    stdin: "{{ waitscope_admin_password }}"
    chdir: /
  when: waitscope_admin_password != ''
  register: __waitscope_admin
  changed_when: __waitscope_admin.stdout | default('') is match('created')
  failed_when: false
  no_log: true

- name: Say why there is no admin
  ansible.builtin.fail:
    msg: "{{ __waitscope_admin.stderr | default('') or 'waitscope serve admin could not be run' }}"
  when: __waitscope_admin.rc | default(0) != 0

- name: Start the service
  vars:
    __waitscope_changed: "{{ __waitscope_written.changed or __waitscope_certified.changed }}"
  ansible.builtin.import_role:
    name: common
    tasks_from: service_start

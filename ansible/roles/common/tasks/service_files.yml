---
# __waitscope_service has a name, a user, a home, the text of its unit, and flags with the variable that holds them.
- name: Look for the program and for systemd
  ansible.builtin.stat:
    path: "{{ item }}"
    follow: true
    get_checksum: false
    get_mime: false
    get_attributes: false
  loop: ["{{ waitscope_program }}", /run/systemd/system]
  register: __waitscope_needs

- name: Check for the program
  ansible.builtin.assert:
    quiet: true
    that: ansible_check_mode or __waitscope_needs.results[0].stat.exists
    fail_msg: "{{ waitscope_program }} is not there. Run the playbook install, or set waitscope_program"

- name: Check for systemd
  ansible.builtin.assert:
    quiet: true
    that: not waitscope_start | bool or __waitscope_needs.results[1].stat.exists
    fail_msg: systemd does not run here. To write only the service's files, set waitscope_start to false

# systemd would split a flag at a space, and read quotes and dollars.
- name: Check the flags
  vars:
    __waitscope_odd: "{{ __waitscope_service.flags | select | reject('match', __waitscope_plain) | list }}"
  ansible.builtin.assert:
    quiet: true
    that: __waitscope_odd | length == 0
    fail_msg: "{{ __waitscope_odd | join(', ') }} cannot be a service's flag. Use only letters, digits and . , : = / @ + - _ [ ]"

- name: Make the service's group
  ansible.builtin.group:
    name: "{{ __waitscope_service.user }}"
    system: true

- name: Make the service's user
  ansible.builtin.user:
    name: "{{ __waitscope_service.user }}"
    group: "{{ __waitscope_service.user }}"
    system: true
    home: "{{ __waitscope_service.home }}"
    create_home: false
    shell: /usr/sbin/nologin

- name: Write the service's unit and flags
  ansible.builtin.copy:
    content: "{{ item.text }}\n"
    dest: "{{ item.path }}"
    owner: root
    group: root
    mode: "0644"
  loop:
    - path: /etc/systemd/system/{{ __waitscope_service.name }}.service
      text: "{{ __waitscope_service.unit | replace('/usr/bin/waitscope', waitscope_program) }}"
    - path: /etc/default/{{ __waitscope_service.name }}
      text: "# Ansible writes this file.\n{{ __waitscope_service.variable }}=\"{{ __waitscope_service.flags | select | join(' ') }}\""
  loop_control:
    label: "{{ item.path }}"
  register: __waitscope_written

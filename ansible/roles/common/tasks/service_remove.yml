---
- name: Look for the unit and for systemd
  ansible.builtin.stat:
    path: "{{ item }}"
  loop: ["/etc/systemd/system/{{ __waitscope_service.name }}.service", /run/systemd/system]
  register: __waitscope_needs

- name: Stop and disable the service
  ansible.builtin.systemd:
    name: "{{ __waitscope_service.name }}"
    enabled: false
    state: stopped
  when: __waitscope_needs.results | map(attribute='stat.exists') is all

- name: Remove the service's unit and flags
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["/etc/systemd/system/{{ __waitscope_service.name }}.service", "/etc/default/{{ __waitscope_service.name }}"]

- name: Have systemd forget it
  ansible.builtin.systemd:
    daemon_reload: true
  when: __waitscope_needs.results | map(attribute='stat.exists') is all

- name: Note the outcome
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: ok
      text: "{{ __waitscope_service.name }} {{ 'would be' if ansible_check_mode else 'is' }} absent. Its user and {{ __waitscope_service.home }} stay."
      files: []

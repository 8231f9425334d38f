---
- name: Enable the service, and start it anew if it has changed
  ansible.builtin.systemd:
    name: "{{ __waitscope_service.name }}"
    daemon_reload: "{{ __waitscope_changed }}"
    enabled: true
    state: "{{ 'restarted' if __waitscope_changed else 'started' }}"
  register: __waitscope_unit
  # In check mode a new unit is not there to be asked about.
  when: waitscope_start | bool and not (ansible_check_mode and __waitscope_changed)

- name: See that it stays up
  when: waitscope_start | bool and not ansible_check_mode
  block:
    - name: Give it time to fail
      ansible.builtin.wait_for:
        timeout: 3
      when: __waitscope_unit is changed # noqa: no-handler

    - name: Ask systemd about it
      ansible.builtin.systemd:
        name: "{{ __waitscope_service.name }}"
      register: __waitscope_unit
      failed_when: __waitscope_unit.status.SubState != 'running'
  rescue:
    - name: Read its journal
      ansible.builtin.command:
        argv: [journalctl, "_SYSTEMD_UNIT={{ __waitscope_service.name }}.service", --lines=3, --output=cat, --no-pager]
      register: __waitscope_journal
      changed_when: false

    - name: Say why it stopped
      ansible.builtin.fail:
        msg: "{{ __waitscope_service.name }} does not stay up: {{ __waitscope_journal.stdout }}"

- name: Note the outcome
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: ok
      text: >-
        {{ __waitscope_service.name }} {{ 'would be set up' if ansible_check_mode else 'runs' if waitscope_start | bool else 'is set up, and not started,' }}
        with {{ __waitscope_service.flags | select | join(' ') }}
      files: []

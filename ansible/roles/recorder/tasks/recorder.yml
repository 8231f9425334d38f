---
- name: Set up or remove the recorder
  vars:
    __waitscope_service:
      name: waitscope-record
      user: waitscope
      home: /var/lib/waitscope
      unit: "{{ lookup('ansible.builtin.file', role_path ~ '/../recorder/files/waitscope-record.service') }}"
      variable: WAITSCOPE_RECORD_FLAGS
      flags: "{{ ['--keep-size=' ~ waitscope_keep_size, '--keep-age=' ~ waitscope_keep_age,
        '--metrics=' ~ waitscope_metrics if waitscope_metrics else '',
        '--pid-file=' ~ waitscope_pid_file if waitscope_pid_file else ''] + waitscope_record_flags }}"
    __waitscope_changed: "{{ __waitscope_written.changed }}"
  ansible.builtin.include_role:
    name: common
    tasks_from: "{{ __waitscope_part }}"
  loop: "{{ ['service_remove'] if waitscope_state == 'absent' else ['service_files', 'service_start'] }}"
  loop_control:
    loop_var: __waitscope_part

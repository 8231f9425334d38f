---
- name: See how the recording ended
  ansible.builtin.command:
    argv: "{{ __waitscope_sh + ['collect', __waitscope_stage, __waitscope_login.stdout | int | string] }}"
    stdin: "{{ __waitscope_script }}"
  register: __waitscope_ended
  changed_when: false

- name: Take the capture, even one that ended early
  vars:
    __waitscope_ending: "{{ dict(['code', 'late', 'size'] | zip(__waitscope_ended.stdout_lines[0].split() | map('int'))) }}"
    __waitscope_said: "{{ __waitscope_ended.stdout_lines[1:] | join(' ') | truncate(2000) }}"
    __waitscope_path: "{{ __waitscope_stem }}.wsc"
    __waitscope_files:
      - {name: capture.wsc, size: "{{ __waitscope_ending.size }}", path: "{{ __waitscope_path }}"}
  block:
    - name: Fail where nothing was recorded
      ansible.builtin.fail:
        msg: "{{ __waitscope_said or 'the recorder ended with code ' ~ __waitscope_ending.code ~ ' and no capture' }}"
      when: __waitscope_ending.size == 0

    - name: Download the capture
      ansible.builtin.import_role:
        name: common
        tasks_from: download

    - name: Note the outcome
      ansible.builtin.set_fact:
        waitscope_outcome:
          status: "{{ 'ok' if __waitscope_ending.code == 0 else 'failed' }}"
          text: >-
            {{ __waitscope_path }} ({{ __waitscope_ending.size | filesizeformat }}){{ ' ended early' if __waitscope_ending.code else '' }}.
            {{ 'It began %d s late.' % __waitscope_ending.late if __waitscope_ending.late else '' }} {{ __waitscope_said }}
            {{ '(The limit is waitscope_max_size_mb, or half of the room in waitscope_remote_tmp.)' if 'too large' in __waitscope_said else '' }}
          files: ["{{ __waitscope_path }}"]

- name: Put the report in the log
  when: waitscope_show_report | bool
  block:
    - name: Make the report
      ansible.builtin.command:
        argv: [nice, "{{ waitscope_program }}", report, --top=5, "{{ __waitscope_stage }}/capture.wsc"]
      register: __waitscope_report
      changed_when: false

    - name: Report
      ansible.builtin.debug:
        msg: "{{ __waitscope_report.stdout_lines[:500] }}"

---
- name: Run doctor
  ansible.builtin.command:
    argv: "{{ __waitscope_sh + ['doctor'] + __waitscope_server }}"
    stdin: "{{ __waitscope_script }}"
  register: __waitscope_doctor
  changed_when: false
  check_mode: false
  failed_when: __waitscope_doctor.rc | default(1) not in [0, 3]

- name: Check the answer
  ansible.builtin.assert:
    quiet: true
    that:
      - __waitscope_doctor.stdout | length <= 4000000
      - __waitscope_doctor.stdout is match('[{]')
    fail_msg: the answer is no checkup, or is over 4 MB. See whether {{ waitscope_program }} is waitscope

- name: Make the folder
  ansible.builtin.import_role:
    name: common
    tasks_from: folder

- name: Keep the checkup
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  ansible.builtin.copy:
    content: "{{ __waitscope_doctor.stdout | from_json | to_nice_json(indent=2, sort_keys=false) | string }}\n"
    dest: "{{ __waitscope_stem }}.doctor.json"
    mode: "0600"
  when: not ansible_check_mode
  # Its timings differ every time, and no host is changed.
  changed_when: false

- name: Note the outcome
  vars:
    __waitscope_checks: "{{ (__waitscope_doctor.stdout | from_json).checks }}"
    __waitscope_problems: "{{ __waitscope_checks | selectattr('status', 'eq', 'problem') }}"
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: "{{ 'ok' if not __waitscope_problems else 'failed' if waitscope_fail_on_problem | bool else 'problem' }}"
      text: >-
        {{ __waitscope_checks | length }} checks, {{ __waitscope_problems | length or 'none' }} with a problem.
        {% for problem in __waitscope_problems[:10] %}{{ (problem.title ~ ': ' ~ problem.found) | truncate(300) }} {% endfor %}
        {{ '' if ansible_check_mode else 'See ' ~ __waitscope_stem ~ '.doctor.json' }}
      files: "{{ [] if ansible_check_mode else [__waitscope_stem ~ '.doctor.json'] }}"

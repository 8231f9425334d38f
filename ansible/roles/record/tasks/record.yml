---
- name: Look for an earlier capture
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  ansible.builtin.stat:
    path: "{{ __waitscope_stem }}.wsc"
    get_checksum: false
    get_mime: false
    get_attributes: false
  register: __waitscope_earlier

- name: Check the duration
  ansible.builtin.assert:
    quiet: true
    that: waitscope_duration | int > 0
    fail_msg: waitscope_duration must be whole seconds, at least 1

- name: Spare an earlier capture
  ansible.builtin.assert:
    quiet: true
    that: waitscope_overwrite | bool or not __waitscope_earlier.stat.exists
    fail_msg: "{{ __waitscope_stem }}.wsc already exists, and is left as it is. Choose another waitscope_results, or set waitscope_overwrite"

- name: Make the folder
  ansible.builtin.import_role:
    name: common
    tasks_from: folder

- name: Time a round of all hosts
  ansible.builtin.set_fact:
    __waitscope_round_began: "{{ now().timestamp() }}"
    __waitscope_stage: ""

- name: Find the program and the server
  ansible.builtin.command:
    argv: "{{ __waitscope_sh + ['find_server'] + __waitscope_server }}"
    stdin: "{{ __waitscope_script }}"
  changed_when: false
  check_mode: false

- name: Note that check mode records nothing
  ansible.builtin.set_fact:
    waitscope_outcome: {status: ok, text: "would record {{ waitscope_duration }} s to {{ __waitscope_stem }}.wsc", files: []}
  when: ansible_check_mode

- name: Record and fetch
  when: not ansible_check_mode
  block:
    # Ansible reaches only a few hosts at a time, so all get a moment by which the last will have been told.
    - name: Agree on the start # noqa: run-once[task]
      run_once: true
      ansible.builtin.set_fact:
        __waitscope_start: "{{ now().timestamp() + 1.5 * (now().timestamp() - __waitscope_round_began | float) + 1 }}"

    - name: Set the recorder to start then
      vars:
        __waitscope_limits: ["{{ waitscope_remote_tmp }}", "{{ waitscope_patience | int }}", "{{ __waitscope_max_bytes }}"]
        __waitscope_times: ["{{ (now().timestamp() * 1000) | int }}", "{{ (__waitscope_start | float * 1000) | int }}"]
        __waitscope_flags:
          - --duration={{ waitscope_duration | int }}
          - --detail={{ waitscope_detail }}
          - "{{ '--stacks' if waitscope_stacks | bool else '' }}"
          - "{{ '--literals' if waitscope_literals | bool else '' }}"
          - "{{ '--max-cost=' ~ waitscope_max_cost if waitscope_max_cost | string else '' }}"
      ansible.builtin.command:
        argv: "{{ __waitscope_sh + ['record'] + __waitscope_server + __waitscope_limits + __waitscope_times + __waitscope_flags | select | list }}"
        stdin: "{{ __waitscope_script }}"
      register: __waitscope_started
      changed_when: false

    - name: Note where and until when it records
      ansible.builtin.set_fact:
        __waitscope_stage: "{{ __waitscope_started.stdout }}"
        __waitscope_end: "{{ __waitscope_start | float + ansible_play_hosts | map('extract', hostvars)
          | map(attribute='waitscope_duration', default=waitscope_duration) | map('int') | max }}"
        __waitscope_step: "{{ [1, [30, waitscope_patience | int // 4] | min] | max }}"

    - name: Wait, and let the hosts hear of us
      ansible.builtin.include_tasks: wait.yml
      loop: "{{ range(1 + (__waitscope_end | float - __waitscope_start | float) | round | int // __waitscope_step | int) | list }}"
      loop_control:
        loop_var: __waitscope_turn
        extended: true
        extended_allitems: false

    - name: Collect the capture
      ansible.builtin.include_tasks: collect.yml
  always:
    - name: Clean up
      ansible.builtin.import_role:
        name: common
        tasks_from: close

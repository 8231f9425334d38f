---
- name: List the host's captures
  ansible.builtin.find:
    paths: ["{{ waitscope_captures }}"]
    patterns: ["*.wsc"]
    age: "{{ '-%dm' % waitscope_last_minutes | int if waitscope_last_minutes | int > 0 else omit }}"
  register: __waitscope_theirs

- name: List those that are here already
  delegate_to: localhost
  become: false
  vars:
    ansible_become: false
  ansible.builtin.find:
    paths: ["{{ __waitscope_folder }}"]
    patterns: ["*.wsc"]
    recurse: true
    depth: 2
  register: __waitscope_ours

- name: Choose those that are new or have grown
  vars:
    __waitscope_held: "{{ __waitscope_ours.files | items2dict(key_name='path', value_name='size') }}"
  ansible.builtin.set_fact:
    __waitscope_stage: ""
    __waitscope_offered: "{{ __waitscope_theirs.files | selectattr('path', 'search', '/' ~ __waitscope_name) | list }}"
    __waitscope_wanted: >-
      {%- set wanted = [] -%}
      {%- for file in __waitscope_theirs.files if file.path | basename is match(__waitscope_name) -%}
      {%- if file.size | int > __waitscope_held.get(__waitscope_stem ~ '/' ~ file.path | basename, 0) -%}
      {%- set _ = wanted.append({'name': file.path | basename, 'size': file.size | int}) -%}
      {%- endif -%}
      {%- endfor -%}
      {{ wanted }}

- name: Check what there is
  ansible.builtin.assert:
    quiet: true
    that: __waitscope_offered | length > 0
    fail_msg: >-
      {{ waitscope_captures }} has no capture{{ ' of the last %d minutes' % waitscope_last_minutes | int if waitscope_last_minutes | int > 0 else '' }}.
      Run the playbook recorder, or see `systemctl status waitscope-record`

- name: Check how much there is
  ansible.builtin.assert:
    quiet: true
    that:
      - __waitscope_wanted | length <= 5000
      - __waitscope_wanted | map(attribute='size') | sum <= __waitscope_max_bytes | int
    fail_msg: the host has over {{ waitscope_max_size_mb }} MB or 5,000 files to fetch. Lower waitscope_last_minutes, or raise waitscope_max_size_mb

- name: Fetch them
  when: __waitscope_wanted | length > 0 and not ansible_check_mode
  block:
    - name: Make the host's folder
      ansible.builtin.include_role:
        name: common
        tasks_from: folder
      loop: ["{{ __waitscope_folder }}", "{{ __waitscope_stem }}"]
      loop_control:
        loop_var: __waitscope_new_folder

    - name: Copy them aside, since the recorder goes on writing and removing
      vars:
        __waitscope_bytes: "{{ __waitscope_wanted | map(attribute='size') | sum }}"
        __waitscope_arguments:
          ["{{ waitscope_remote_tmp }}", "{{ waitscope_patience | int }}", "{{ __waitscope_bytes }}", "{{ __waitscope_login.stdout | int }}"]
      ansible.builtin.command:
        argv: "{{ __waitscope_sh + ['copy'] + __waitscope_arguments + [waitscope_captures] + __waitscope_wanted | map(attribute='name') | list }}"
        stdin: "{{ __waitscope_script }}"
      register: __waitscope_copied
      changed_when: false

    - name: Note what waits there
      ansible.builtin.set_fact:
        __waitscope_stage: "{{ __waitscope_copied.stdout_lines[0] }}"
        __waitscope_staged: >-
          {%- set files = [] -%}
          {%- set sizes = dict(__waitscope_copied.stdout_lines[1:] | map('split')) -%}
          {%- for name in __waitscope_wanted | map(attribute='name') | sort if name in sizes -%}
          {%- set _ = files.append({'name': name, 'size': sizes[name] | int, 'path': __waitscope_stem ~ '/' ~ name}) -%}
          {%- endfor -%}
          {{ files }}

    - name: Download them
      vars:
        __waitscope_files: "{{ __waitscope_staged }}"
      ansible.builtin.include_role:
        name: common
        tasks_from: download
  always:
    - name: Clean up
      ansible.builtin.import_role:
        name: common
        tasks_from: close

- name: Note the outcome
  vars:
    __waitscope_files: "{{ __waitscope_staged if __waitscope_stage else __waitscope_wanted }}"
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: ok
      text: >-
        {{ __waitscope_stem }}/: {{ 'would fetch' if ansible_check_mode else 'fetched' }} {{ __waitscope_files | length }} of
        {{ __waitscope_offered | length }} files ({{ __waitscope_files | map(attribute='size') | sum | filesizeformat }}).
        {{ 'The rest are here already.' if __waitscope_wanted | length < __waitscope_offered | length else '' }}
      files: "{{ __waitscope_files | selectattr('path', 'defined') | map(attribute='path') | list }}"

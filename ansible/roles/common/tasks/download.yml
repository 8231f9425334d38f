---
# Takes __waitscope_files from the stage. Each has a name, a size as the host gave it, and a path on the controller.
- name: Check the sizes
  ansible.builtin.assert:
    quiet: true
    that: __waitscope_files | map(attribute='size') | map('int') | map('abs') | sum <= __waitscope_max_bytes | int
    fail_msg: the host offers more than {{ waitscope_max_size_mb }} MB. Ask for less time, or raise waitscope_max_size_mb

# With become, Ansible would hold each file several times over in the database host's memory.
- name: Download as the user who logged in
  become: false
  vars:
    ansible_become: false
  block:
    - name: Fetch
      ansible.builtin.fetch:
        src: "{{ __waitscope_stage }}/{{ item.name }}"
        dest: "{{ item.path }}.part"
        flat: true
      loop: "{{ __waitscope_files }}"
      loop_control:
        label: "{{ item.path }}"

    # A file gets its name only when it is whole, and no larger than the host said.
    - name: Keep what came as announced
      delegate_to: localhost
      ansible.builtin.command:
        argv: "{{ __waitscope_sh + [item.path, item.size | int | string] }}"
        stdin: "{{ lookup('ansible.builtin.file', 'keep.sh') }}"
      loop: "{{ __waitscope_files }}"
      loop_control:
        label: "{{ item.path }}"
      changed_when: true
  rescue:
    - name: Remove what came in part
      delegate_to: localhost
      ansible.builtin.file:
        path: "{{ item.path }}.part"
        state: absent
      loop: "{{ __waitscope_files }}"
      loop_control:
        label: "{{ item.path }}"

    - name: Give up the download
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.results | select('failed') | map(attribute='stderr', default='') | first or 'a download failed. See above' }}"

---
- name: Look at the installed program
  ansible.builtin.stat:
    path: "{{ waitscope_program }}"
    checksum_algorithm: sha256
    get_mime: false
    get_attributes: false
  register: __waitscope_installed

- name: Compare the programs
  ansible.builtin.set_fact:
    __waitscope_differs: "{{ __waitscope_installed.stat.checksum | default('') != __waitscope_file.stat.checksum
      or not __waitscope_installed.stat.executable }}"

- name: Replace the program, if the new one runs here
  when: __waitscope_differs
  block:
    - name: Copy the program beside its place
      ansible.builtin.copy:
        src: "{{ __waitscope_source }}"
        dest: "{{ waitscope_program }}.new"
        owner: root
        group: root
        mode: "0755"

    - name: Try the program
      ansible.builtin.command:
        argv: ["{{ waitscope_program }}.new", --version]
      register: __waitscope_trial
      changed_when: false
      failed_when: false

    - name: Refuse a program that does not run
      ansible.builtin.assert:
        quiet: true
        that: ansible_check_mode or __waitscope_trial.stdout | default('') is match('waitscope ')
        fail_msg: >-
          {{ __waitscope_source }} does not run here as waitscope, so nothing was replaced. Give the static program for this host's CPU.
          {{ __waitscope_trial.stderr | default('') or __waitscope_trial.msg | default('') }}

    - name: Put the program in its place
      ansible.builtin.command:
        argv: [mv, --force, --no-target-directory, "{{ waitscope_program }}.new", "{{ waitscope_program }}"]
      changed_when: true
  always:
    - name: Remove a copy that was refused
      ansible.builtin.file:
        path: "{{ waitscope_program }}.new"
        state: absent

- name: Restart the services that run the old program
  ansible.builtin.command:
    argv: [systemctl, try-restart, "waitscope-record.servic[e]", "waitscope-serve.servic[e]"]  # A pattern may match no unit.
    removes: /run/systemd/system
  when: __waitscope_differs # noqa: command-instead-of-module

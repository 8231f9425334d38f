---
- name: Ask for the installed package
  ansible.builtin.command:
    argv: "{{ __waitscope_managers[__waitscope_kind].query }}"
  register: __waitscope_package
  changed_when: false
  failed_when: false
  check_mode: false

- name: Check that the host takes such a package
  ansible.builtin.assert:
    quiet: true
    that: __waitscope_package.rc in [0, 1]
    fail_msg: this host cannot install a {{ __waitscope_kind }}. Set waitscope_source to the other package or the static program for its group

- name: Read which package was installed
  ansible.builtin.command:
    argv: [head, --bytes=200, "{{ __waitscope_stamp }}"]
  register: __waitscope_stamped
  changed_when: false
  failed_when: false
  check_mode: false

- name: Compare the packages
  ansible.builtin.set_fact:
    __waitscope_differs: "{{ __waitscope_stamped.stdout != __waitscope_file.stat.checksum ~ ' ' ~ __waitscope_package.stdout }}"

- name: Count the package as a change
  ansible.builtin.debug:
    msg: would install {{ __waitscope_source }}
  when: __waitscope_differs and ansible_check_mode
  changed_when: true

- name: Install the package
  when: __waitscope_differs and not ansible_check_mode
  block:
    - name: Make a folder for the package
      ansible.builtin.tempfile:
        state: directory
        path: "{{ waitscope_remote_tmp }}"
        prefix: waitscope-package.
      register: __waitscope_upload

    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ __waitscope_source }}"
        dest: "{{ __waitscope_upload.path }}/waitscope{{ __waitscope_kind }}"
        mode: "0600"

    # It depends on nothing, so no repository is asked, and no other package can change.
    - name: Run the package manager
      ansible.builtin.command:
        argv: "{{ __waitscope_managers[__waitscope_kind].install + [__waitscope_upload.path ~ '/waitscope' ~ __waitscope_kind] }}"
      environment:
        LC_ALL: C
      register: __waitscope_installing
      until: __waitscope_installing.stderr | default('') is not search('locked by another')
      retries: 12
      delay: 10
      changed_when: true

    - name: Ask for the package again
      ansible.builtin.command:
        argv: "{{ __waitscope_managers[__waitscope_kind].query }}"
      register: __waitscope_package
      changed_when: false

    - name: Note which package was installed
      ansible.builtin.copy:
        content: "{{ __waitscope_file.stat.checksum }} {{ __waitscope_package.stdout }}\n"
        dest: "{{ __waitscope_stamp }}"
        mode: "0644"
  always:
    - name: Remove the package's folder
      ansible.builtin.file:
        path: "{{ __waitscope_upload.path }}"
        state: absent
      when: __waitscope_upload.path is defined

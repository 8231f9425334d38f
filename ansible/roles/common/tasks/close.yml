---
- name: Leave nothing on the host
  ansible.builtin.command:
    argv: "{{ __waitscope_sh + ['close', __waitscope_stage] }}"
    stdin: "{{ __waitscope_script }}"
  when: __waitscope_stage | length > 0
  changed_when: false
  # The host does it by itself a little later.
  ignore_unreachable: true

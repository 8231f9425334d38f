---
- name: Note why the host failed
  vars:
    __waitscope_result: "{{ ansible_failed_result.results | default([]) | select('failed') | first | default(ansible_failed_result) }}"
    __waitscope_why: >-
      {{ 'this must hold: ' ~ __waitscope_result.assertion if __waitscope_result.msg | default('') == 'Assertion failed'
         else __waitscope_result.stderr | default('') or __waitscope_result.msg | default('see above') }}
  ansible.builtin.set_fact:
    waitscope_outcome:
      status: failed
      text: "{{ __waitscope_why | string | truncate(600) }}"
      files: "{{ waitscope_outcome.files | default([]) }}"

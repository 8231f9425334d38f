---
- name: Wait while the hosts record
  vars:
    __waitscope_left: "{{ (__waitscope_end | float - now().timestamp()) | round | int }}"
  ansible.builtin.pause:
    seconds: "{{ __waitscope_left if ansible_loop.last else [__waitscope_left | int, __waitscope_step | int] | min }}"
  when: __waitscope_left | int > 0

- name: Tell the hosts to go on
  ansible.builtin.command:
    argv: "{{ __waitscope_sh + ['renew', __waitscope_stage] }}"
    stdin: "{{ __waitscope_script }}"
  when: not ansible_loop.last and now().timestamp() < __waitscope_end | float
  changed_when: false
  # It records on through a short break in the network.
  ignore_unreachable: true

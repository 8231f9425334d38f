---
- name: Summary # noqa: run-once[task]
  run_once: true
  ansible.builtin.debug:
    msg: >-
      {%- set lines = [] -%}
      {%- for host in ansible_play_hosts_all | sort if host in ansible_play_batch or host not in ansible_play_hosts -%}
      {%- set outcome = hostvars[host].waitscope_outcome | default({'status': 'failed', 'text': 'see above'}) -%}
      {%- set _ = lines.append(host ~ ': ' ~ outcome.status ~ ': ' ~ outcome.text.split() | join(' ')) -%}
      {%- endfor -%}
      {{ lines }}

# set_stats takes its data for a template, and in older releases what a host said loses its protection in hostvars.
# Whatever is made from a lookup has it again.
- name: Hand the outcomes to AWX # noqa: run-once[task]
  run_once: true
  vars:
    __waitscope_hosts: "{{ query('ansible.builtin.vars', 'ansible_play_hosts_all') | first | map('extract', hostvars)
      | selectattr('waitscope_outcome', 'defined') | map(attribute='inventory_hostname') | list }}"
  ansible.builtin.set_stats:
    data:
      waitscope: "{{ dict(__waitscope_hosts | zip(__waitscope_hosts | map('extract', hostvars, 'waitscope_outcome'))) }}"

- name: Count the host as failed
  ansible.builtin.fail:
    msg: "{{ waitscope_outcome.text }}"
  when: waitscope_outcome.status == 'failed'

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

- name: Hand the outcomes to AWX # noqa: run-once[task]
  run_once: true
  vars:
    __waitscope_hosts: "{{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('waitscope_outcome', 'defined') }}"
  ansible.builtin.set_stats:
    data:
      waitscope: "{{ dict(__waitscope_hosts | map(attribute='inventory_hostname') | zip(__waitscope_hosts | map(attribute='waitscope_outcome'))) }}"

- name: Count the host as failed
  ansible.builtin.fail:
    msg: "{{ waitscope_outcome.text }}"
  when: waitscope_outcome.status == 'failed'

---
__waitscope_script: "{{ lookup('ansible.builtin.file', role_path ~ '/../common/files/host.sh') }}"
__waitscope_sh: [/bin/sh, -s, --]
__waitscope_server: ["{{ waitscope_program }}", "{{ waitscope_pid | string }}", "{{ waitscope_pid_file }}"]
__waitscope_max_bytes: "{{ waitscope_max_size_mb | int * 1000000 }}"
# Some modules would expand a $NAME in a path, and others not.
__waitscope_folder: "{{ waitscope_results | string | expandvars | expanduser | realpath }}"
# An inventory may come from a cloud's tags, so a name must not lead out of the folder.
__waitscope_stem: "{{ __waitscope_folder }}/{{ inventory_hostname | urlencode | replace('/', '%2F') | regex_replace('^[.]', '%2E') }}"
__waitscope_plain: '[\w.,:=/@+\[\]-]+\Z'

---
waitscope_program: /usr/bin/waitscope
waitscope_results: waitscope-results
waitscope_pid: ""
waitscope_pid_file: ""
waitscope_max_size_mb: 1024
waitscope_remote_tmp: /var/tmp
waitscope_patience: 120
waitscope_state: present
waitscope_start: true

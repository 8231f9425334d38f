---
argument_specs:
  main:
    short_description: Set up the always-on recorder as a service
    options:
      waitscope_keep_size:
        description: The most that the captures may take on the host.
        type: str
        default: 2G
      waitscope_keep_age:
        description: How long a capture is kept.
        type: str
        default: 7d
      waitscope_metrics:
        description: The port, or address and port, on which to serve Prometheus metrics.
        type: raw
      waitscope_pid_file:
        description: The server's pid file, on a host that has several.
        type: str
      waitscope_record_flags:
        description: More flags for waitscope record, one word each.
        type: list
        elements: str
      waitscope_state:
        description: Whether to set it up or remove it. Data is never removed.
        type: str
        default: present
        choices: [present, absent]
      waitscope_start:
        description: Whether to enable and start the service, or only write its files.
        type: bool
        default: true
      waitscope_program:
        description: The program's path on the host.
        type: str
        default: /usr/bin/waitscope

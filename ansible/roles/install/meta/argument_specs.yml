---
argument_specs:
  main:
    short_description: Install waitscope from a program or package on the controller
    options:
      waitscope_source:
        description: The static program, .deb or .rpm on the controller.
        type: str
        default: /usr/bin/waitscope
      waitscope_program:
        description: The program's path on the host.
        type: str
        default: /usr/bin/waitscope
      waitscope_state:
        description: Whether to set it up or remove it. Data is never removed.
        type: str
        default: present
        choices: [present, absent]
      waitscope_remote_tmp:
        description: The folder on the host in which files wait while they are copied.
        type: str
        default: /var/tmp

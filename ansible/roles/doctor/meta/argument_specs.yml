---
argument_specs:
  main:
    short_description: Check the hosts and their databases, and keep the checkups
    options:
      waitscope_fail_on_problem:
        description: Whether a host with a problem counts as failed.
        type: bool
        default: false
      waitscope_pid:
        description: A process of the server, on a host that has several.
        type: raw
      waitscope_pid_file:
        description: A file whose first line is such a process's id, such as postmaster.pid.
        type: str
      waitscope_results:
        description: The folder on the controller for the results. A relative one is under the current folder.
        type: str
        default: waitscope-results
      waitscope_program:
        description: The program's path on the host.
        type: str
        default: /usr/bin/waitscope

---
argument_specs:
  main:
    short_description: Record all hosts at once, and fetch the captures
    options:
      waitscope_duration:
        description: Seconds to record.
        type: int
        default: 30
      waitscope_detail:
        description: How much to record.
        type: str
        default: light
        choices: [light, io, full]
      waitscope_stacks:
        description: Whether to sample stacks too.
        type: bool
        default: false
      waitscope_literals:
        description: Whether to keep one example of each statement with its literals.
        type: bool
        default: false
      waitscope_max_cost:
        description: The percentage of the machine over which the recorder sheds detail, and then stops.
        type: raw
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
      waitscope_overwrite:
        description: Whether to replace the host's earlier capture in the folder.
        type: bool
        default: false
      waitscope_show_report:
        description: Whether to print each host's report in the log.
        type: bool
        default: false
      waitscope_max_size_mb:
        description: The most that one host may give in one run.
        type: int
        default: 1024
      waitscope_remote_tmp:
        description: The folder on the host in which files wait while they are copied.
        type: str
        default: /var/tmp
      waitscope_patience:
        description: After this many seconds with no word from the controller, the host stops and removes its files.
        type: int
        default: 120
      waitscope_program:
        description: The program's path on the host.
        type: str
        default: /usr/bin/waitscope

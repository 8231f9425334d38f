---
argument_specs:
  main:
    short_description: Fetch the always-on recorder's captures
    options:
      waitscope_last_minutes:
        description: How far back to fetch. 0 takes everything.
        type: int
        default: 60
      waitscope_captures:
        description: The recorder's folder on the host.
        type: str
        default: /var/lib/waitscope/captures
      waitscope_results:
        description: The folder on the controller for the results. A relative one is under the current folder.
        type: str
        default: waitscope-results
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

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only

#include "output.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define EMPTY(tracepoint, name)                                                                              \
    ON(tracepoint, name)                                                                                     \
    {                                                                                                        \
    }

EMPTY("sched_switch", on_switch)
EMPTY("sched_waking", on_waking)
EMPTY("block_rq_issue", on_issue)
EMPTY("block_rq_complete", on_completion)
EMPTY("sock_send_length", on_send)
EMPTY("sys_exit", on_syscall_exit)
EMPTY("sys_enter", on_enter)
EMPTY("sys_exit", on_return)

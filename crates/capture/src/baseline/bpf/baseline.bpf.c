// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only

#include "kernel.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define EMPTY_PROGRAM(name, hook)                                                                            \
    SEC(hook)                                                                                                \
    int name(void *context)                                                                                  \
    {                                                                                                        \
        return 0;                                                                                            \
    }

EMPTY_PROGRAM(on_switch, "tp_btf/sched_switch")
EMPTY_PROGRAM(on_waking, "tp_btf/sched_waking")
EMPTY_PROGRAM(on_issue, "tp_btf/block_rq_issue")
EMPTY_PROGRAM(on_completion, "tp_btf/block_rq_complete")
EMPTY_PROGRAM(on_send, "tp_btf/sock_send_length")
EMPTY_PROGRAM(on_syscall_exit, "tp_btf/sys_exit")
EMPTY_PROGRAM(on_enter, "tp_btf/sys_enter")
EMPTY_PROGRAM(on_return, "tp_btf/sys_exit")

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// A hook's visit to a task.
#pragma once

#include "maps.h"

// What a hook knows while it works on the current task.
struct visit {
    context_t context;
    struct task_state *task;
    struct plan *plan;
    struct scratch *scratch;
    u32 pid;
    u32 activity;
    u64 application; // a hash of its name, if a report has read that
    u32 contents;    // what any report of this visit says besides
    u32 announces;   // a new statement is worth a report
};

static __always_inline bool read_user(void *to, u32 size, u64 address)
{
    return bpf_probe_read_user(to, size, (void *)address) == 0;
}

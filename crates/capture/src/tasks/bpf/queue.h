// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Why tasks queue for a CPU. The clock notes who runs, and a task that arrives counts the ticks it sat
// through.
#pragma once

#include "maps.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_PERCPU_HASH);
    __uint(max_entries, 512);
    __type(key, struct program_name);
    __type(value, u64);
} rivals SEC(".maps");

static __always_inline void note_tick(struct task_struct *current, bool traced, u64 now)
{
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return;
    struct tick *tick = &cpu->ticks[++cpu->tick_count & (TICKS - 1)];
    *tick = (struct tick){.at = now};
    if (!traced)
        read_program_name(current, tick->program.words);
}

VERIFIED_ONCE int count_ticks(u64 since)
{
    struct cpu_state *cpu = this_cpu();
    for (u32 index = 0; cpu && index < TICKS; index++) {
        struct tick *tick = &cpu->ticks[index];
        if (tick->at <= since)
            continue;
        u64 one = 1, *count = bpf_map_lookup_elem(&rivals, &tick->program);
        if (count)
            *count += 1;
        else
            bpf_map_update_elem(&rivals, &tick->program, &one, BPF_ANY);
    }
    return 0;
}

static __always_inline void note_queue(struct task_state *task, struct task_struct *next, u64 since, u64 now,
                                       bool cpu_was_idle)
{
    struct cpu_state *cpu = this_cpu();
    if (!cpu || now <= since)
        return;
    // The quota may also have run out after the task became runnable. It then waited beside an idle CPU.
    const u64 longest_waking_ns = 5000000;
    if (task->throttled || (cpu_was_idle && now - since > longest_waking_ns && has_quota(next))) {
        cpu->queued.throttled_ns += now - since;
        cpu->queued.throttled_pid = MEMBER(next, pid);
    } else if (cpu_was_idle && task->run_state == RUN_BLOCKED) {
        cpu->queued.waking_ns += now - since;
    } else {
        cpu->queued.contended_ns += now - since;
        if (cpu->ticks[cpu->tick_count & (TICKS - 1)].at > since)
            count_ticks(since);
    }
}

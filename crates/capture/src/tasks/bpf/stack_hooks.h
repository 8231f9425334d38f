// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The hooks that sample stacks. They are loaded only on request, and run after the others.
#pragma once

#include "stacks.h"

// With no other hook to report on the task, a sample must first say who it is and what it runs.
static __always_inline void introduce(struct visit *visit, u64 now)
{
    advance(visit->task, now);
#ifdef MARKED
    take_sample(visit, CURRENT_TASK);
#else
    bool replies = between_calls(visit) && statement_stamp(visit) != visit->task->announced_stamp;
    if (replies || has_news(visit) || !visit->task->sums.sequence)
        send_report(visit, REASON_PROGRESS);
#endif
}

PROBE("perf_event", on_stack_tick, void)
{
    u32 pid = bpf_get_current_pid_tgid();
    struct task_state *task = find_task(pid);
    if (!task)
        return;
    u64 now = bpf_ktime_get_ns();
    struct stack_note note = {.has_kernel = true};
    struct visit visit;
    bool has_memory = !(MEMBER(CURRENT_TASK, flags) & PF_EXITING);
    if (has_memory && begin_visit(&visit, CONTEXT(args), task, pid, HOOK_SAMPLE)) {
#ifndef MARKED
        read_status(&visit);
        note.wait = read_wait(&visit);
        note.activity = visit.activity;
        note.nest = current_nest(&visit, HOOK_SAMPLE);
#endif
        if (settings.only_stacks)
            introduce(&visit, now);
        end_change(task);
    }
#ifdef MARKED
    note.wait = task->marked.standing.waits[0];
    note.activity = activity_of(&task->marked);
#endif
    // A call begins when its request wakes the task. Without the scheduler, going to sleep cannot be told
    // from that.
    struct state_sums *sums = task->sums.accounts;
    bool was_woken = sums[ACCOUNT_IDLE].blocked_ns | sums[ACCOUNT_IDLE_IN_TRANSACTION].blocked_ns;
    if (note.activity >= ACTIVITY_IDLE && (was_woken || settings.only_stacks))
        note.activity = ACTIVITY_UNKNOWN;
    send_stack(args, now, note);
}

// Stands in for on_switch, which lets a task go when it has left its CPU for good.
ON("sched_process_exit", on_stack_exit)
{
    struct visit visit;
    if (!visit_current(&visit, CONTEXT(args), HOOK_LIFE))
        return;
    advance(visit.task, bpf_ktime_get_ns());
    send_report(&visit, REASON_EXIT);
    remove_task(visit.pid);
}

struct sleep_rate {
    u64 second;
    u32 sleeps;
    u32 sleeps_before;
};

#define SLEEP_RATES 64

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SLEEP_RATES);
    __type(key, u32);
    __type(value, struct sleep_rate);
} sleep_rates SEC(".maps");

// A sleep's length is not known while its stack can be read. So each wait event has a ration: its rare
// sleeps are all taken, and its frequent ones at random, each standing for those that were not.
static __always_inline u64 draw_sleep(u32 wait, u64 now)
{
    const u32 ration = 20;
    u32 key = mix(0, wait) % SLEEP_RATES;
    struct sleep_rate *rate = bpf_map_lookup_elem(&sleep_rates, &key);
    if (!rate)
        return 0;
    u64 second = now >> 30;
    if (second != rate->second)
        *rate = (struct sleep_rate){second, 0, second == rate->second + 1 ? rate->sleeps : 0};
    u32 expected = rate->sleeps > rate->sleeps_before ? rate->sleeps : rate->sleeps_before;
    u32 one_in = expected / ration + 1;
    rate->sleeps++;
    return bpf_get_prandom_u32() % one_in ? 0 : one_in;
}

static __always_inline void end_sampled_sleep(context_t context, u32 pid)
{
    struct task_state *task = pid ? find_task(pid) : NULL;
    if (!task || !task->sleep_is_sampled)
        return;
    struct {
        u64 frame;
        struct stack_start start;
    } wake = {.start = {bpf_ktime_get_ns(), STACK_WAKE, pid}};
    task->sleep_is_sampled = !output(context, &wake.frame, sizeof(wake.start));
}

ON("sched_waking", on_stack_waking)
{
    end_sampled_sleep(CONTEXT(args), MEMBER((struct task_struct *)args[0], pid));
}

ON("sched_switch", on_stack_switch)
{
    struct task_struct *prev = (struct task_struct *)args[1];
    // Its wake-up may have come before its switch, or been missed.
    end_sampled_sleep(CONTEXT(args), MEMBER((struct task_struct *)args[2], pid));
    struct task_state *task = find_task(MEMBER(prev, pid));
    if (!task || task->run_state != RUN_BLOCKED || !task->sleep_open || task->sleep_is_sampled ||
        controls.stacks_shed)
        return;
    u64 now = bpf_ktime_get_ns();
    struct stack_note note = {
        .nest = task->sleep.nest,
        .wait = task->sleep.wait,
        .has_kernel = true,
        .one_sleep_in = draw_sleep(task->sleep.wait, now),
    };
    if (note.one_sleep_in)
        task->sleep_is_sampled = send_stack(args, now, note);
}

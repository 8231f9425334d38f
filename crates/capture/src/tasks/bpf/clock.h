// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// A task's clock: each instant of its life is charged once, to one state.
//
// Only the task itself, or the CPU that is switching to it, changes its sums, so nothing is atomic.
#pragma once

#include "queue.h"

// Fails if this hook has interrupted another on the same task.
static __always_inline bool begin_change(struct task_state *task)
{
    if (task->version & 1)
        return false;
    task->version++;
    barrier();
    return true;
}

static __always_inline void end_change(struct task_state *task)
{
    barrier();
    task->version++;
}

static __always_inline struct state_sums *open_sums(struct task_state *task)
{
    return &task->sums.accounts[ACCOUNT_OPEN];
}

static __always_inline void close_open_sums(struct task_state *task, u32 account)
{
    struct state_sums *open = open_sums(task);
    struct state_sums *closed = &task->sums.accounts[account & (ACCOUNTS - 1)];
    closed->cpu_ns += open->cpu_ns;
    closed->queued_ns += open->queued_ns;
    closed->blocked_ns += open->blocked_ns;
    *open = (struct state_sums){};
}

// Moves the task's clock on, and gives the time that passed. Clocks of CPUs may differ a little.
static __always_inline u64 advance(struct task_state *task, u64 now)
{
    u64 passed = now > task->since ? now - task->since : 0;
    task->since += passed;
    return passed;
}

// NULL if the table is full, which leaves the time without a cause.
static __always_inline struct sleep *next_sleep(struct task_state *task)
{
    u64 used = task->sums.sleeps_used;
    if (used >= SLEEPS)
        return NULL;
    task->sums.sleeps_used = used + 1;
    return &task->sleeps[at_most(used, SLEEPS - 1)];
}

// The task's clock stands at the end of the sleep.
static __always_inline void close_sleep(struct task_state *task)
{
    struct sleep *kept = task->since > task->sleep.start ? next_sleep(task) : NULL;
    task->sleep_open = false;
    if (!kept)
        return;
    *kept = task->sleep;
    if (kept->wake.at != task->since)
        kept->wake = (struct wake){.at = task->since, .waker = WAKER_UNSEEN};
}

// Ends the task's time off the CPU: blocked until `woken`, and queued until `arrived`.
static __always_inline void charge_off_cpu(struct task_state *task, u64 woken, u64 arrived)
{
    u64 blocked = task->run_state == RUN_BLOCKED ? advance(task, woken) : 0;
    u64 awake_since = task->since;
    if (task->sleep_open)
        close_sleep(task);
    u64 queued = advance(task, task->cpu_owed_ns > 0 ? arrived - task->cpu_owed_ns : arrived);
    u64 slot = task->slot;
    if (slot < WAIT_SLOTS) {
        task->waits[slot].blocked_ns += blocked;
        task->waits[slot].queued_ns += queued;
    } else {
        task->sums.accounts[task->account & (ACCOUNTS - 1)].blocked_ns += blocked;
        open_sums(task)->queued_ns += queued;
        if (task->account != ACCOUNT_OPEN)
            task->call_start = awake_since;
    }
    task->run_state = RUN_ON_CPU;
    task->woken_at = 0;
    task->arrived_at = 0;
}

// When the task became runnable, or 0 if that was not seen. A wake-up can come just before the
// switch that it undoes.
static __always_inline u64 runnable_since(struct task_state *task)
{
    const u64 race_ns = 100000;
    if (task->run_state != RUN_BLOCKED)
        return task->since;
    if (task->woken_at + race_ns < task->since)
        return 0;
    return task->woken_at > task->since ? task->woken_at : task->since;
}

// For a task that is about to run.
static __always_inline void arrive(struct task_state *task, struct task_struct *next, u64 now,
                                   bool cpu_was_idle)
{
    u64 woken = runnable_since(task);
    task->cpu_lost_ns = time_lost_by_cpu(next);
    if (task->run_state == RUN_ON_CPU) {
        // Its leaving was not seen, so this time goes to no state: it is unaccounted.
        advance(task, now);
        add_to_count(COUNT_MISSED, 1);
    } else if (woken) {
        note_queue(task, next, woken, now, cpu_was_idle);
        charge_off_cpu(task, woken, now);
    } else {
        task->arrived_at = now;
    }
}

static __always_inline u64 minus(u64 value, u64 less)
{
    return value > less ? value - less : 0;
}

// The current task is running though its wake-up or its arrival was not seen: it was adopted so, or
// the kernel ran no probe for that event. The scheduler's totals for the task give what is missing.
static __noinline int catch_up(struct task_state *task, u64 now)
{
    struct task_struct *current = CURRENT_TASK;
    u64 queued = 0;
    if (bpf_core_field_exists(current->sched_info))
        queued = minus(MEMBER(current, sched_info.run_delay), task->kernel_queued_ns);
    u64 woken = runnable_since(task);
    u64 arrived = task->arrived_at;
    if (!arrived)
        task->cpu_lost_ns = time_lost_by_cpu(current);
    if (!arrived && woken) {
        arrived = woken + queued < now ? woken + queued : now;
    } else if (!arrived) {
        // This total can be a timer tick behind.
        arrived = minus(now, minus(MEMBER(current, se.sum_exec_runtime), task->kernel_cpu_ns));
        add_to_count(COUNT_MISSED, 1);
    }
    charge_off_cpu(task, task->arrived_at || !woken ? minus(arrived, queued) : woken, arrived);
    return 0;
}

// For the current task.
static __always_inline void charge_cpu(struct task_state *task, u64 now)
{
    if (task->run_state != RUN_ON_CPU)
        catch_up(task, now);
    u64 ran = advance(task, now);
    task->cpu_owed_ns -= ran;
#ifdef MARKED
    u64 slot = task->marked.slot;
    if (slot < WAIT_SLOTS) {
        task->waits[at_most(slot, WAIT_SLOTS - 1)].cpu_ns += ran;
        return;
    }
#endif
    open_sums(task)->cpu_ns += ran;
}

// Moves time that was charged as CPU time in excess from the open sums to their queue time.
static __always_inline void repay_cpu(struct task_state *task)
{
    struct state_sums *open = open_sums(task);
    u64 moved = task->cpu_excess_ns < open->cpu_ns ? task->cpu_excess_ns : open->cpu_ns;
    struct cpu_state *cpu = moved ? this_cpu() : NULL;
    open->cpu_ns -= moved;
    open->queued_ns += moved;
    task->cpu_excess_ns -= moved;
    if (cpu)
        cpu->queued.taken_ns += moved;
}

// For the current task, before a report puts its CPU time out of reach. The scheduler's total can be a tick
// behind, so only a longer gap is looked into, and only what the CPU is known to have lost is moved.
// Gives false if such a gap is left.
static __always_inline bool settle_cpu(struct task_state *task)
{
    const s64 longest_tick_ns = 10000000;
    s64 uncounted = 0;
    if (-task->cpu_owed_ns > longest_tick_ns) {
        struct task_struct *current = CURRENT_TASK;
        s64 lost = time_lost_by_cpu(current) - task->cpu_lost_ns;
        uncounted = -task->cpu_owed_ns - (s64)(MEMBER(current, se.sum_exec_runtime) - task->kernel_cpu_ns);
        if (uncounted > longest_tick_ns && lost > 0) {
            s64 stolen = lost < uncounted ? lost : uncounted;
            task->cpu_lost_ns += lost;
            task->cpu_owed_ns += stolen;
            task->cpu_excess_ns += stolen;
            uncounted -= stolen;
        }
    }
    repay_cpu(task);
    return uncounted <= longest_tick_ns;
}

// Keeps CPU time equal to the scheduler's, which is what /proc shows, by moving its boundary with
// queue time. The scheduler leaves out what a hypervisor took, and that is moved here or, if it was
// reported already, at the next call's end. It includes waking an idle CPU, and that is made up at the
// task's next arrival.
static __always_inline void agree_with_scheduler(struct task_state *task, struct task_struct *prev)
{
    const s64 most_owed_ns = 200000, most_excess_ns = 50000000;
    u64 total = MEMBER(prev, se.sum_exec_runtime);
    s64 owed = 0;
    if (total >= task->kernel_cpu_ns)
        owed = task->cpu_owed_ns - task->cpu_excess_ns + (s64)(total - task->kernel_cpu_ns);
    task->cpu_excess_ns = owed < 0 ? -owed : 0;
    repay_cpu(task);
    if (task->cpu_excess_ns > (u64)most_excess_ns)
        task->cpu_excess_ns = most_excess_ns;
    task->cpu_owed_ns = owed < 0 ? 0 : owed < most_owed_ns ? owed : most_owed_ns;
    task->kernel_cpu_ns = total;
    if (bpf_core_field_exists(prev->sched_info))
        task->kernel_queued_ns = MEMBER(prev, sched_info.run_delay);
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The per-task state machine: each instant goes to one state, one wait and one account.
//
// Only the task itself, or the CPU that is switching to it, changes its sums, so nothing is atomic.
#pragma once

#include "report.h"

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

// For a task that is running. After a missed switch the time goes to no state: it is unaccounted.
static __always_inline void charge_cpu(struct task_state *task, u64 now)
{
    u64 passed = advance(task, now);
    if (task->run_state == RUN_ON_CPU || (task->flags & TASK_ADOPTED))
        open_sums(task)->cpu_ns += passed;
    else
        count_loss(LOSS_MISSED);
    task->run_state = RUN_ON_CPU;
    task->flags &= ~TASK_ADOPTED;
}

// For a task that is about to run.
static __always_inline void charge_off_cpu(struct task_state *task, u64 now)
{
    u64 blocked = task->run_state == RUN_BLOCKED ? advance(task, task->woken_at) : 0;
    u64 woken = task->since;
    u64 queued = advance(task, now);
    u64 slot = task->slot;
    if (task->run_state == RUN_ON_CPU) {
        count_loss(LOSS_MISSED);
    } else if (slot < WAIT_SLOTS) {
        task->waits[slot].blocked_ns += blocked;
        task->waits[slot].queued_ns += queued;
    } else {
        task->sums.accounts[task->account & (ACCOUNTS - 1)].blocked_ns += blocked;
        open_sums(task)->queued_ns += queued;
        if (task->account != ACCOUNT_OPEN)
            task->call_start = woken;
    }
    task->run_state = RUN_ON_CPU;
    task->flags &= ~TASK_ADOPTED;
}

// Gives the wait's slot, or WAIT_SLOTS if it has none and the table is full.
static __noinline u64 find_slot(struct task_state *task, u32 wait)
{
    u64 used = task->sums.waits_used;
    for (u64 slot = 0; slot < WAIT_SLOTS && slot < used; slot++)
        if (task->waits[slot].wait == wait)
            return slot;
    if (used >= WAIT_SLOTS || (used >= wait_slots && wait != OTHER_WAITS))
        return WAIT_SLOTS;
    task->waits[at_most(used, WAIT_SLOTS - 1)] = (struct wait_sums){.wait = wait};
    task->sums.waits_used = used + 1;
    return used;
}

static __always_inline bool call_has_ended(struct visit *visit)
{
    return between_calls(visit) && call_stamp(visit) != visit->task->call_stamp;
}

// A statement is announced before its first sleep, so that a hang has a text while it lasts.
static __always_inline bool has_news(struct visit *visit)
{
    if (visit->task->flags & TASK_IDENTITY_DUE)
        return true;
    return visit->activity == ACTIVITY_IN_CALL && !statements_shed &&
           statement_stamp(visit) != visit->task->announced_stamp;
}

static __always_inline void end_call(struct visit *visit)
{
    struct task_state *task = visit->task;
    bool wanted = !statements_shed || (task->flags & TASK_IDENTITY_DUE);
    if (!wanted || !send_report(visit, REASON_CALL_END)) {
        close_open_sums(task, ACCOUNT_CARRIED);
        task->sums.carried_calls++;
    }
    if (has_status(visit)) {
        task->call_stamp = call_stamp(visit);
        task->ended_stamp = task->announced_stamp = statement_stamp(visit);
    }
    task->call_start = task->since;
}

// Reports if there is news or no room, and gives the slot of `wait`, or WAIT_SLOTS for no wait.
static __always_inline u64 note_progress(struct visit *visit, u32 wait)
{
    struct task_state *task = visit->task;
    bool full = wait && task->sums.waits_used >= wait_slots && find_slot(task, wait) == WAIT_SLOTS;
    if (full || has_news(visit))
        send_report(visit, REASON_PROGRESS);
    if (!wait)
        return WAIT_SLOTS;
    u64 slot = find_slot(task, wait);
    if (slot < WAIT_SLOTS)
        return slot;
    count_loss(LOSS_WAIT_TABLE);
    return find_slot(task, OTHER_WAITS);
}

// The task is going to sleep until its client's next request.
static __always_inline void begin_idle(struct visit *visit)
{
    struct task_state *task = visit->task;
    task->account =
        visit->activity == ACTIVITY_IDLE_IN_TRANSACTION ? ACCOUNT_IDLE_IN_TRANSACTION : ACCOUNT_IDLE;
    if (!between_calls(visit) || call_has_ended(visit)) {
        end_call(visit);
        return;
    }
    close_open_sums(task, task->account);
    if (task->sums.carried_calls)
        return;
    task->sums.samples = 0;
    if (task->sums.waits_used)
        send_report(visit, REASON_IDLE);
}

// The task is leaving the CPU.
static __always_inline void begin_off_cpu(struct visit *visit, bool blocks)
{
    struct task_state *task = visit->task;
    u32 wait = read_wait(visit);
    bool for_client = wait == visit->plan->client_wait;
    // Preempted on its way into or out of that wait, which is part of no call.
    if (!blocks && (!wait || for_client))
        return;

    u64 cached_word = task->wait_word;
    read_status(visit);
    if (cached_word && !task->wait_word) {
        wait = 0;
    } else if (for_client && visit->activity != ACTIVITY_IN_CALL) {
        begin_idle(visit);
        return;
    }
    u64 slot = note_progress(visit, wait);
    task->slot = slot;
    if (blocks && slot < WAIT_SLOTS)
        task->waits[slot].blocks++;
}

static __always_inline void take_sample(struct visit *visit)
{
    read_status(visit);
    u32 wait = read_wait(visit);
    u64 slot = note_progress(visit, wait == visit->plan->client_wait ? 0 : wait);
    if (slot < WAIT_SLOTS)
        visit->task->waits[slot].samples++;
    else
        visit->task->sums.samples++;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Which wait and which account a task's time belongs to, and when to report it.
#pragma once

#include "slots.h"

static __always_inline bool call_has_ended(struct visit *visit)
{
    return between_calls(visit) && call_stamp(visit) != visit->task->call_stamp;
}

static __always_inline void end_call(struct visit *visit)
{
    struct task_state *task = visit->task;
    report_or_carry(visit, REASON_CALL_END);
    if (has_status(visit)) {
        task->call_stamp = call_stamp(visit);
        task->ended_stamp = task->announced_stamp = statement_stamp(visit);
    }
    task->call_start = task->since;
    bool is_plain =
        visit->activity == ACTIVITY_IDLE && !STATUS_MEMBER(visit, u64, visit->plan->transaction_stamp_at);
    task->idle_version = is_plain ? STATUS_MEMBER(visit, u32, visit->plan->version_at) + 1ull : 0;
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

// With no transaction open, a session that calls itself idle can be waiting for nothing else.
static __always_inline bool is_plainly_idle(struct visit *visit)
{
    return visit->activity == ACTIVITY_IDLE && !call_has_ended(visit) &&
           !STATUS_MEMBER(visit, u64, visit->plan->transaction_stamp_at);
}

// The task is leaving the CPU. Each read of its memory is made only if the other leaves a doubt.
static __always_inline void begin_off_cpu(struct visit *visit, struct task_struct *current, bool blocks)
{
    struct task_state *task = visit->task;
    u32 client_wait = visit->plan->client_wait;
    // The commonest sleep follows a reply, with nothing changed since.
    if (blocks && task->idle_version && !task->sums.waits_used && task->status &&
        user_u32(task->status + visit->plan->version_at) + 1ull == task->idle_version) {
        task->account = ACCOUNT_IDLE;
        close_open_sums(task, ACCOUNT_IDLE);
        if (!task->sums.carried_calls)
            task->sums.samples = 0;
        return;
    }
    if (!blocks) {
        u32 wait = read_wait(visit);
        // Being preempted on the way into or out of the client wait is not waiting for the client.
        if (!wait || wait == client_wait)
            return;
    }
    read_status(visit);
    u32 wait = blocks && is_plainly_idle(visit) ? client_wait : read_wait(visit);
    if (blocks && wait == client_wait && visit->activity != ACTIVITY_IN_CALL) {
        begin_idle(visit);
        return;
    }
    bool explains = blocks && !controls.statements_shed;
    if (explains && is_lock_wait(visit->plan, wait))
        visit->contents = ENTERS_LOCK_WAIT;
    task->slot = note_progress(visit, wait);
    if (explains)
        open_sleep(visit, current, wait);
    // It is read back, or an old verifier would go through open_sleep once for each slot.
    u64 slot = *(volatile typeof(task->slot) *)&task->slot;
    if (blocks && slot < WAIT_SLOTS && !(explains && task->sleep.resumes))
        task->waits[at_most(slot, WAIT_SLOTS - 1)].blocks++;
}

static __always_inline void take_sample(struct visit *visit, struct task_struct *current)
{
    read_status(visit);
    u32 wait = read_wait(visit);
    if (wait == visit->plan->client_wait)
        wait = 0;
    u64 slot = note_progress(visit, wait);
    if (slot < WAIT_SLOTS)
        visit->task->waits[slot].samples++;
    else
        visit->task->sums.samples++;
    mark_sample(visit, current, wait);
}

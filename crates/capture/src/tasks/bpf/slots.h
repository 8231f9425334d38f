// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// A task's table of waits, and the reports that make room in it.
#pragma once

#include "sleeps.h"

// Gives the wait's slot, or WAIT_SLOTS if it has none and the table is full.
static __noinline u64 find_slot(struct task_state *task, u32 wait)
{
    u64 used = task->sums.waits_used;
    for (u64 slot = 0; slot < WAIT_SLOTS && slot < used; slot++)
        if (task->waits[slot].wait == wait)
            return slot;
    if (used >= WAIT_SLOTS || (used >= settings.wait_slots && wait != OTHER_WAITS))
        return WAIT_SLOTS;
    task->waits[at_most(used, WAIT_SLOTS - 1)] = (struct wait_sums){.wait = wait};
    task->sums.waits_used = used + 1;
    return used;
}

// The same, but a wait that finds the table full is summed with the others that do.
static __always_inline u64 slot_for(struct task_state *task, u32 wait)
{
    if (!wait)
        return WAIT_SLOTS;
    u64 slot = find_slot(task, wait);
    if (slot < WAIT_SLOTS)
        return slot;
    add_to_count(COUNT_WAIT_TABLE_FULL, 1);
    return find_slot(task, OTHER_WAITS);
}

static __always_inline bool is_lock_wait(struct plan *plan, u32 wait)
{
    return wait && (wait >> 24 == plan->lock_class || wait == plan->lock_word);
}

// A statement is announced before its first sleep, so that a hang has a text while it lasts.
static __always_inline bool has_news(struct visit *visit)
{
    if (visit->task->flags & TASK_IDENTITY_DUE)
        return true;
    if ((visit->contents & ENTERS_LOCK_WAIT) && !(visit->task->flags & TASK_LOCK_WAIT_TOLD))
        return true;
    return !controls.statements_shed && has_new_statement(visit);
}

// Reports if there is news or no room, and gives the slot of `wait`, or WAIT_SLOTS for no wait.
static __always_inline u64 note_progress(struct visit *visit, u32 wait)
{
    struct task_state *task = visit->task;
    bool full = wait && task->sums.waits_used >= settings.wait_slots && find_slot(task, wait) == WAIT_SLOTS;
    if (full || task->sums.sleeps_used >= SLEEPS || has_news(visit))
        send_report(visit, REASON_PROGRESS);
    return slot_for(task, wait);
}

// For time that must not be taken for the next statement's.
static __always_inline void report_or_carry(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    bool wanted = !controls.statements_shed || (task->flags & TASK_IDENTITY_DUE);
    if (!wanted || !send_report(visit, reason)) {
        close_open_sums(task, ACCOUNT_CARRIED);
        task->sums.carried_calls++;
    }
}

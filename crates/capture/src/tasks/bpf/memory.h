// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Reading the current task's memory as its plan describes it. Nothing read is trusted as a size.
#pragma once

#include "visit.h"

#define STATUS_MEMBER(visit, type, offset) (*(type *)&(visit)->scratch->status[(offset) & (STATUS_BYTES - 1)])

static __always_inline u32 read_wait(struct visit *visit)
{
    u64 address = visit->task->wait_word ?: user_u64(visit->plan->wait_pointer);
    u32 wait;
    if (!read_user(&wait, sizeof(wait), address))
        add_to_count(COUNT_UNREADABLE, 1);
    return wait;
}

// For a task without a status block: gives the address of one that it may have got since.
static __always_inline u64 look_for_status(struct visit *visit)
{
    struct task_state *task = visit->task;
    u32 role;
    if (read_user(&role, sizeof(role), visit->plan->role) && role != task->role) {
        task->role = role;
        task->flags |= TASK_IDENTITY_DUE;
    }
    u64 status = user_u64(visit->plan->status_pointer);
    if (status)
        task->own_pid = user_u32(visit->plan->own_pid);
    return status;
}

static __always_inline u32 activity_of(struct plan *plan, u32 state)
{
    u32 bit = 1u << (state & 31);
    if (bit & plan->starting_states)
        return ACTIVITY_NO_STATUS;
    if (bit & plan->blind_states)
        return ACTIVITY_BLIND;
    if (bit & plan->transaction_states)
        return ACTIVITY_IDLE_IN_TRANSACTION;
    return bit & plan->idle_states ? ACTIVITY_IDLE : ACTIVITY_IN_CALL;
}

// Copies the status block to scratch space, and sets visit->activity.
static __always_inline void read_status(struct visit *visit)
{
    struct task_state *task = visit->task;
    struct plan *plan = visit->plan;
    u64 status = task->status ?: look_for_status(visit);
    visit->activity = ACTIVITY_NO_STATUS;
    if (!status)
        return;
    if (!read_user(visit->scratch->status, at_most(plan->status_size, STATUS_BYTES), status)) {
        if (task->status) {
            add_to_count(COUNT_UNREADABLE, 1);
            visit->activity = ACTIVITY_UNKNOWN;
        }
        return;
    }
    if (STATUS_MEMBER(visit, u32, plan->pid_at) != task->own_pid) {
        // Not filled in yet, or given up: another process may own the block and the wait word.
        task->status = 0;
        task->wait_word = 0;
        return;
    }
    if (STATUS_MEMBER(visit, u32, plan->version_at) & 1) {
        visit->activity = ACTIVITY_UNKNOWN;
        return;
    }
    if (!task->status) {
        task->status = status;
        task->wait_word = user_u64(plan->wait_pointer);
        task->flags |= TASK_IDENTITY_DUE;
    }
    visit->activity = activity_of(plan, STATUS_MEMBER(visit, u32, plan->state_at));
}

static __always_inline bool has_status(struct visit *visit)
{
    return visit->activity >= ACTIVITY_BLIND;
}

static __always_inline bool between_calls(struct visit *visit)
{
    return visit->activity >= ACTIVITY_IDLE;
}

static __always_inline u64 statement_stamp(struct visit *visit)
{
    return STATUS_MEMBER(visit, u64, visit->plan->statement_stamp_at);
}

static __always_inline u64 call_stamp(struct visit *visit)
{
    return STATUS_MEMBER(visit, u64, visit->plan->call_stamp_at);
}

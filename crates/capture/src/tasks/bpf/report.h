// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sending a task's sums to the recorder, with the text and fields that explain them.
#pragma once

#include "client.h"
#ifdef MARKED
#include "marked_report.h"
#else
#include "status_report.h"
#endif

// Writing to a ring costs by the cache line, so accounts and waits that are empty are left out.
static __always_inline void begin_report(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    struct sums *sums = &task->sums;
    struct state_sums *in_transaction = &sums->accounts[ACCOUNT_IDLE_IN_TRANSACTION];
    u64 accounts = ACCOUNT_IDLE + 1;
    if (sums->carried_calls)
        accounts = ACCOUNTS;
    else if (in_transaction->cpu_ns | in_transaction->queued_ns | in_transaction->blocked_ns)
        accounts = ACCOUNT_IDLE_IN_TRANSACTION + 1;
    scratch->report = (struct report){
        .end = task->since,
        .birth = task->birth,
        .call_start = task->call_start,
        .pid = visit->pid,
        .sequence = sums->sequence,
        .carried_calls = sums->carried_calls,
        .samples = sums->samples,
        .accounts = accounts,
        .lists = sums->waits_used + 16 * sums->sleeps_used,
        .reason = reason,
        .activity = visit->activity,
        .plan = task->plan,
        .contents = visit->contents,
    };
    __builtin_memcpy(scratch->accounts, sums->accounts, sizeof(sums->accounts));
    scratch->size = sizeof(struct report) + accounts * sizeof(struct state_sums);
    for (u32 slot = 0; slot < WAIT_SLOTS && slot < sums->waits_used; slot++) {
        *(struct wait_sums *)next_section(scratch) = task->waits[slot];
        scratch->size += sizeof(struct wait_sums);
    }
    u64 sleeps_size = at_most(sums->sleeps_used, SLEEPS) * sizeof(struct sleep);
    if (sleeps_size)
        bpf_probe_read_kernel(next_section(scratch), sleeps_size, task->sleeps);
    scratch->size += sleeps_size;
}

// On failure the sums stay with the task, so a full ring loses detail but never time.
static __noinline bool send_report(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    begin_report(visit, reason);
    append_client(visit);
    append_memory(visit, reason);
    if (!send_scratch(visit->context, scratch))
        return false;

    note_sent(visit);
    task->client.told_wakes = task->client.peer.wakes + 1;
    task->flags &= ~(TASK_IDENTITY_DUE | TASK_LOCK_WAIT_TOLD);
    if (visit->contents & ENTERS_LOCK_WAIT)
        task->flags |= TASK_LOCK_WAIT_TOLD;
    task->sums = (struct sums){.sequence = task->sums.sequence + 1};
    return true;
}

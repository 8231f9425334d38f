// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sending a task's sums to the recorder, with the text and fields that explain them.
#pragma once

#include "memory.h"

// The report's size is read back from memory each time, so the verifier sees one state, not many.
static __always_inline struct section *next_section(struct scratch *scratch)
{
    return (struct section *)&scratch->bytes[*(volatile u32 *)&scratch->report.size & SECTION_START_MASK];
}

static __always_inline void keep_section(struct scratch *scratch, struct section *section, u16 tag, u32 size)
{
    section->tag = tag;
    section->size = size;
    scratch->report.size += sizeof(*section) + size;
}

static __always_inline void append_bytes(struct scratch *scratch, u16 tag, u64 address, u32 size)
{
    struct section *section = next_section(scratch);
    if (read_user(section + 1, size, address))
        keep_section(scratch, section, tag, size);
}

// Gives the text's size with its NUL, or less than 1 if it cannot be read.
static __always_inline long append_text(struct scratch *scratch, u16 tag, u64 address, u32 capacity)
{
    struct section *section = next_section(scratch);
    long size = bpf_probe_read_user_str(section + 1, capacity, (void *)address);
    if (size > 0)
        keep_section(scratch, section, tag, size - 1);
    return size;
}

static __noinline int append_field(struct visit *visit, u64 index)
{
    struct field *field = &visit->plan->fields[at_most(index, FIELDS - 1)];
    u64 address = field->address;
    if (!field->size)
        return 0;
    if (field->in_status)
        address = has_status(visit) ? STATUS_MEMBER(visit, u64, address) : 0;
    for (u32 hop = 0; hop < HOPS && hop < field->hop_count && address; hop++) {
        address = user_u64(address);
        if (address)
            address += field->hops[hop];
    }
    if (!address)
        return 0;
    if (field->is_text)
        append_text(visit->scratch, index, address, field->size);
    else
        append_bytes(visit->scratch, index, address, field->size);
    return 0;
}

static __noinline int append_statement(struct visit *visit)
{
    struct scratch *scratch = visit->scratch;
    struct plan *plan = visit->plan;
    u64 stamp = statement_stamp(visit);
    scratch->report.statement_stamp = stamp;
    scratch->report.engine_id = STATUS_MEMBER(visit, u64, plan->engine_id_at);

    bool cut = false;
    if (stamp != visit->task->announced_stamp) {
        u64 capacity = at_most(plan->text_capacity, TEXT_BYTES);
        long size = append_text(scratch, TAG_TEXT, STATUS_MEMBER(visit, u64, plan->text_at), capacity);
        if (size < 1)
            count_loss(LOSS_UNREADABLE);
        cut = size == (long)capacity;
    }
    if (scratch->report.reason == REASON_CALL_END) {
        if (!plan->request_bytes)
            return 0;
        scratch->report.request_received = user_u32(plan->request_received);
        append_bytes(scratch, TAG_REQUEST, plan->request_bytes,
                     at_most(user_u32(plan->request_consumed), LONG_BYTES));
    } else if (cut) {
        append_text(scratch, TAG_LONG_TEXT, user_u64(plan->long_text_pointer), LONG_BYTES);
    }
    return 0;
}

static __noinline int begin_report(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    scratch->report = (struct report){
        .end = task->since,
        .birth = task->birth,
        .call_start = task->call_start,
        .pid = visit->pid,
        .size = sizeof(struct report) + task->sums.waits_used * sizeof(struct wait_sums),
        .reason = reason,
        .activity = visit->activity,
        .plan = task->plan,
    };
    scratch->report.sums = task->sums;
    if (task->sums.waits_used)
        bpf_probe_read_kernel(scratch->waits,
                              at_most(task->sums.waits_used, WAIT_SLOTS) * sizeof(struct wait_sums),
                              task->waits);
    return 0;
}

// On failure the sums stay with the task, so a full ring loses detail but never time.
static __noinline bool send_report(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    begin_report(visit, reason);

    if (reason != REASON_EXIT) {
        for (u32 index = 0; index < USAGE_FIELDS; index++)
            append_field(visit, index);
        if ((task->flags & TASK_IDENTITY_DUE) || !task->sums.sequence) {
            scratch->report.has_identity = true;
            for (u32 index = USAGE_FIELDS; index < FIELDS; index++)
                append_field(visit, index);
        }
        if (visit->activity >= ACTIVITY_IN_CALL && !statements_shed &&
            statement_stamp(visit) != task->ended_stamp)
            append_statement(visit);
    }
    if (!output(scratch->bytes, at_most(scratch->report.size, sizeof(scratch->bytes))))
        return false;

    if (scratch->report.statement_stamp)
        task->announced_stamp = scratch->report.statement_stamp;
    task->flags &= ~TASK_IDENTITY_DUE;
    task->sums = (struct sums){.sequence = task->sums.sequence + 1};
    return true;
}

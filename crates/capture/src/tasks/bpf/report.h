// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sending a task's sums to the recorder, with the text and fields that explain them.
#pragma once

#include "memory.h"

// The report's size is read back from memory each time, so the verifier sees one state, not many.
static __always_inline struct section *next_section(struct scratch *scratch)
{
    return (struct section *)&scratch->bytes[*(volatile u64 *)&scratch->size & SECTION_START_MASK];
}

static __always_inline void keep_section(struct scratch *scratch, struct section *section, u16 tag, u32 size)
{
    section->tag = tag;
    section->size = size;
    scratch->size += sizeof(*section) + size;
}

static __always_inline bool append_bytes(struct scratch *scratch, u16 tag, u64 address, u32 size)
{
    struct section *section = next_section(scratch);
    if (!read_user(section + 1, size, address))
        return false;
    keep_section(scratch, section, tag, size);
    return true;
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

#define WINDOW_MEMBER(scratch, type, offset) (*(type *)&(scratch)->windows[(offset) & (WINDOW_BYTES - 1)])

static __always_inline bool read_windows(struct visit *visit)
{
    struct scratch *scratch = visit->scratch;
    struct plan *plan = visit->plan;
    for (u32 index = 0; index < WINDOWS && plan->windows[index].size; index++) {
        struct window *window = &plan->windows[index];
        if (!read_user(&WINDOW_MEMBER(scratch, u8, window->at), at_most(window->size, WINDOW_BYTES),
                       window->address))
            return false;
    }
    for (u32 index = 0; index < COUNTERS; index++)
        scratch->report.counters[index] = WINDOW_MEMBER(scratch, u64, plan->counters_at[index]);
    scratch->report.contents |= HAS_COUNTERS;
    return true;
}

struct request_head {
    u64 words[REQUEST_HEAD_BYTES / sizeof(u64)];
};

// Gives whether the request is nothing but the statement's text.
static __always_inline bool append_request(struct visit *visit)
{
    struct scratch *scratch = visit->scratch;
    struct plan *plan = visit->plan;
    u32 size = WINDOW_MEMBER(scratch, u32, plan->request_consumed_at);
    u8 *head = &WINDOW_MEMBER(scratch, u8, plan->request_head_at);
    scratch->report.request_received = WINDOW_MEMBER(scratch, u32, plan->request_received_at);
    if (size <= REQUEST_HEAD_BYTES) {
        struct section *section = next_section(scratch);
        *(struct request_head *)(section + 1) = *(struct request_head *)head;
        keep_section(scratch, section, TAG_REQUEST, size);
    } else if (!append_bytes(scratch, TAG_REQUEST, plan->request_bytes, at_most(size, REQUEST_BYTES))) {
        return false;
    }
    u32 length = head[1] << 24 | head[2] << 16 | head[3] << 8 | head[4];
    return head[0] == plan->text_message && length + 1 == size;
}

static __always_inline void append_statement(struct visit *visit, bool with_request)
{
    struct scratch *scratch = visit->scratch;
    struct plan *plan = visit->plan;
    scratch->report.contents |= HAS_STATEMENT;
    scratch->report.engine_id = STATUS_MEMBER(visit, u64, plan->engine_id_at);
    bool text_in_request = with_request && append_request(visit);
    if (statement_stamp(visit) == visit->task->announced_stamp)
        return;
    if (text_in_request) {
        scratch->report.contents |= HAS_TEXT_IN_REQUEST;
        return;
    }
    u64 capacity = at_most(plan->text_capacity, TEXT_BYTES);
    long size = append_text(scratch, TAG_TEXT, STATUS_MEMBER(visit, u64, plan->text_at), capacity);
    if (size < 1)
        add_to_count(COUNT_UNREADABLE, 1);
    if (size == (long)capacity && visit->activity == ACTIVITY_IN_CALL)
        append_text(scratch, TAG_LONG_TEXT, user_u64(plan->long_text_pointer), LONG_BYTES);
}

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

static __always_inline u64 mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

// Only if it has changed. All its room is read, since a read that looks for the NUL is slower.
static __always_inline void append_application(struct visit *visit)
{
    struct section *section = next_section(visit->scratch);
    u64 *words = (u64 *)(section + 1), hash = 1;
    if (!read_user(words, APPLICATION_BYTES, STATUS_MEMBER(visit, u64, visit->plan->application_at)))
        return;
#pragma unroll
    for (u32 at = 0; at < APPLICATION_BYTES / sizeof(u64); at++)
        hash = mix(hash, words[at]);
    visit->application = hash;
    if (hash != visit->task->told_application)
        keep_section(visit->scratch, section, TAG_APPLICATION, APPLICATION_BYTES);
}

static __always_inline void append_memory(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    bool has_windows = read_windows(visit);
    if ((task->flags & TASK_IDENTITY_DUE) || !task->sums.sequence) {
        scratch->report.contents |= HAS_IDENTITY;
        for (u32 index = 0; index < FIELDS; index++)
            append_field(visit, index);
    }
    if (has_status(visit))
        append_application(visit);
    if (visit->activity >= ACTIVITY_IN_CALL && !controls.statements_shed &&
        statement_stamp(visit) != task->ended_stamp)
        append_statement(visit, reason == REASON_CALL_END && has_windows && visit->plan->request_bytes);
}

// On failure the sums stay with the task, so a full ring loses detail but never time.
static __noinline bool send_report(struct visit *visit, u32 reason)
{
    struct task_state *task = visit->task;
    struct scratch *scratch = visit->scratch;
    begin_report(visit, reason);
    if (reason != REASON_EXIT)
        append_memory(visit, reason);
    if (!send_scratch(visit->context, scratch))
        return false;

    if (scratch->report.contents & HAS_STATEMENT)
        task->announced_stamp = statement_stamp(visit);
    task->told_application = visit->application;
    task->flags &= ~(TASK_IDENTITY_DUE | TASK_LOCK_WAIT_TOLD);
    if (visit->contents & ENTERS_LOCK_WAIT)
        task->flags |= TASK_LOCK_WAIT_TOLD;
    task->sums = (struct sums){.sequence = task->sums.sequence + 1};
    return true;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What a report tells of a server that publishes its activity in a status block.
#pragma once

#include "memory.h"
#include "sections.h"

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

// It says how many rows there were. The reads are not worth their cost without a network.
static __always_inline void append_reply(struct visit *visit)
{
    u64 length = user_u32(visit->plan->reply_length), size = at_most(length, REPLY_TAIL_BYTES);
    if (size)
        append_bytes(visit->scratch, TAG_REPLY, visit->task->client.reply + length - size, size);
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
    if (reason == REASON_EXIT)
        return;
    bool has_windows = read_windows(visit);
    if ((task->flags & TASK_IDENTITY_DUE) || !task->sums.sequence) {
        scratch->report.contents |= HAS_IDENTITY;
        for (u32 index = 0; index < FIELDS; index++)
            append_field(visit, index, 0);
    }
    if (has_status(visit))
        append_application(visit);
    if (reason == REASON_CALL_END && task->client.reply)
        append_reply(visit);
    if (visit->activity >= ACTIVITY_IN_CALL && !controls.statements_shed &&
        statement_stamp(visit) != task->ended_stamp)
        append_statement(visit, reason == REASON_CALL_END && has_windows && visit->plan->request_bytes);
}

static __always_inline void note_sent(struct visit *visit)
{
    if (visit->scratch->report.contents & HAS_STATEMENT)
        visit->task->announced_stamp = statement_stamp(visit);
    visit->task->told_application = visit->application;
}

static __always_inline bool has_new_statement(struct visit *visit)
{
    return visit->activity == ACTIVITY_IN_CALL && statement_stamp(visit) != visit->task->announced_stamp;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What a report tells of a thread whose functions are marked.
#pragma once

#include "marks.h"
#include "sections.h"

static __always_inline u32 activity_of(struct marked_state *marked)
{
    if (marked->standing.calling == CALLING_BETWEEN)
        return marked->in_transaction ? ACTIVITY_IDLE_IN_TRANSACTION : ACTIVITY_IDLE;
    return marked->standing.calling == CALLING_IN_CALL ? ACTIVITY_IN_CALL : ACTIVITY_NO_STATUS;
}

static __always_inline void append_identity(struct visit *visit)
{
    const u32 name_bytes = 16;
    struct scratch *scratch = visit->scratch;
    u64 session = visit->task->marked.standing.session;
    scratch->report.contents |= HAS_IDENTITY;
    for (u32 index = 0; session && index < THREAD_NAME; index++)
        append_field(visit, index, session);
    struct section *section = next_section(scratch);
    long size = bpf_core_read_str(section + 1, name_bytes, &CURRENT_TASK->comm);
    if (size > 0)
        keep_section(scratch, section, THREAD_NAME, size - 1);
    append_text(scratch, FIRST_ARGUMENT, first_program_argument(), ARGUMENT_BYTES);
}

static __always_inline bool is_unannounced(struct marked_state *marked)
{
    return marked->statement && marked->statement != marked->announced;
}

// The statement is held, or was looked at in this visit or as the present wait began, so its text is there.
static __always_inline void append_memory(struct visit *visit, u32 reason)
{
    struct marked_state *marked = &visit->task->marked;
    struct scratch *scratch = visit->scratch;
    bool has_text = visit->plan->marks.text_at, tells = is_unannounced(marked) && reason != REASON_EXIT;
    struct marked_news news = {marked->source, marked->statement, marked->standing.idle_wait,
                               marked->idle_waits, marked->standing.command};
    struct section *section = next_section(scratch);
    __builtin_memcpy(section + 1, &news, sizeof(news));
    keep_section(scratch, section, TAG_MARKED, sizeof(news));
    scratch->report.activity = activity_of(marked);
    scratch->report.counters[0] = marked->parses;
    scratch->report.contents |= HAS_COUNTERS;
    if (tells || (has_text && reason == REASON_CALL_END))
        scratch->report.contents |= HAS_STATEMENT;
    if (tells && has_text &&
        !append_bytes(scratch, TAG_TEXT, marked->source, at_most(marked->statement >> 32, TEXT_BYTES - 1)))
        add_to_count(COUNT_UNREADABLE, 1);
    if ((visit->task->flags & TASK_IDENTITY_DUE) && reason != REASON_EXIT)
        append_identity(visit);
}

static __always_inline void note_sent(struct visit *visit)
{
    struct marked_state *marked = &visit->task->marked;
    marked->announced = marked->statement ?: marked->announced;
    marked->idle_waits = 0;
    marked->slot = WAIT_SLOTS;
}

static __always_inline bool has_new_statement(struct visit *visit)
{
    return visit->announces && is_unannounced(&visit->task->marked);
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What the server's memory tells: statements, and look-ups in its cache of blocks.
#pragma once

#include "marked.h"

#define TAG_BYTES 20
#define STATUS_BYTES 512

#define STATUS_MEMBER(type, offset) (*(type *)&scratch->more[(offset) & (STATUS_BYTES - 1)])

// Reads the status block, and tells its statement if that is new. The application's name follows the
// event, and then the text.
static __always_inline void read_status(context_t context, struct thread *thread, struct scratch *scratch,
                                        u64 status)
{
    thread->status = thread->wait_word = thread->is_idle = 0;
    if (bpf_probe_read_user(scratch->more, at_most(plan.status_size, STATUS_BYTES), (void *)status))
        return;
    u32 state = 1u << (STATUS_MEMBER(u32, plan.state_at) & 31);
    u64 stamp = STATUS_MEMBER(u64, plan.statement_stamp_at);
    u64 application = STATUS_MEMBER(u64, plan.application_at), text = STATUS_MEMBER(u64, plan.text_at);
    thread->is_idle = (state & plan.idle_states) != 0;
    thread->status_version = STATUS_MEMBER(u32, plan.version_at);
    // An ending process gives up its block first, and then its wait word.
    if (STATUS_MEMBER(u32, plan.pid_at)) {
        thread->status = status;
        thread->wait_word = thread->own_wait_word = thread->own_wait_word ?: user_u64(plan.wait_pointer);
    }
    if (stamp == thread->statement_stamp || (state & plan.starting_states))
        return;
    if (!thread->has_run_statement) {
        // Only now has it logged in.
        thread->told_role = 0;
        tell_identity(context, 0);
        thread->has_run_statement = thread->told_role;
    }
    thread->statement_stamp = stamp;
    // What an idle session ran before it was first seen is history.
    bool is_history = !stamp || (thread->is_idle && !thread->last_return);
    struct event *event = begin_event(&scratch->framed, thread, KIND_STATEMENT);
    event->start = thread->last_return ?: event->at;
    event->flags = thread->last_return ? 0 : FLAG_BEGAN_EARLIER;
    bpf_probe_read_user_str(scratch->more, NAME_BYTES, (void *)application);
    event->number = plan.text_capacity;
    long size =
        is_history ? 0 : bpf_probe_read_user_str(scratch->more + NAME_BYTES, TEXT_BYTES, (void *)text);
    event->result = size > 0 ? size : 0;
    tell(context, &scratch->framed, thread, NAME_BYTES + at_most(event->result, TEXT_BYTES));
}

// Tells who the thread is and what it runs, where that is new.
VERIFIED_ONCE int note_statement(context_t context)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    if (!thread->has_run_statement) {
        u32 role = plan.role ? user_u32(plan.role) : 0;
        if (role + 1 != thread->told_role)
            tell_identity(context, role);
    }
    u64 status = thread->status ?: plan.status_pointer ? user_u64(plan.status_pointer) : 0;
    struct scratch *scratch = status ? claim_scratch(thread) : NULL;
    if (!scratch) {
        thread->is_idle = false;
        return 0;
    }
    read_status(context, thread, scratch, status);
    release_scratch(scratch);
    return 0;
}

// Most system calls find the status block as the one before did.
static __always_inline void look_for_statement(context_t context, struct thread *thread)
{
    if (plan.is_marked)
        note_marked_statement(context);
    else if (!thread->status || user_u32(thread->status + plan.version_at) != thread->status_version)
        note_statement(context);
}

// `values` hold the block's tag.
VERIFIED_ONCE int tell_logical(context_t context, u32 outcome, u64 start)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_LOGICAL);
    thread->lookup_at = 0;
    event->start = start ?: event->at;
    event->number = outcome;
    __builtin_memcpy(event->values, thread->lookup_tag, sizeof(thread->lookup_tag));
    tell(context, &framed, thread, 0);
    return 0;
}

// The server counts a hit just after the look-up, which spares a probe on the function's return.
static __always_inline void settle_lookup(context_t context, struct thread *thread)
{
    if (thread->lookup_at && user_u64(plan.hit_counter) != thread->lookup_hits)
        tell_logical(context, OUTCOME_HIT, thread->lookup_at);
}

// One that is neither hit nor followed by an insertion only asked whether the block was there.
static __always_inline void note_lookup(context_t context, struct thread *thread, u64 tag)
{
    settle_lookup(context, thread);
    look_for_statement(context, thread);
    bpf_probe_read_user(thread->lookup_tag, TAG_BYTES, (void *)tag);
    thread->lookup_hits = user_u64(plan.hit_counter);
    thread->lookup_at = bpf_ktime_get_ns();
}

static __always_inline void note_insertion(context_t context, struct thread *thread)
{
    settle_lookup(context, thread);
    if (thread->lookup_at)
        tell_logical(context, OUTCOME_MISS, thread->lookup_at);
}

// A buffer's number counts from 1, and is negative for a session's own.
static __always_inline void note_change(context_t context, struct thread *thread, int buffer)
{
    settle_lookup(context, thread);
    look_for_statement(context, thread);
    u64 descriptor = user_u64(plan.descriptors_pointer) + (u64)(buffer - 1) * plan.descriptor_size;
    if (buffer > 0 && !bpf_probe_read_user(thread->lookup_tag, TAG_BYTES, (void *)descriptor))
        tell_logical(context, OUTCOME_CHANGE, 0);
}

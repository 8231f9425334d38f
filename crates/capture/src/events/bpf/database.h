// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What the server's memory tells: statements, and look-ups in its cache of blocks.
#pragma once

#include "state.h"

#define TAG_BYTES 20

static __always_inline bool read_field(const volatile struct field *field, char *out)
{
    u64 address = field->address, size = field->size;
    for (u32 hop = 0; hop < 2 && hop < field->hop_count; hop++) {
        u64 pointer = user_u64(address);
        if (!pointer)
            return false;
        address = pointer + field->hops[hop];
    }
    barrier_var(size);
    if (!size || size > FIELD_BYTES)
        return false;
    if (field->is_text)
        return bpf_probe_read_user_str(out, size, (void *)address) > 0;
    return !bpf_probe_read_user(out, size, (void *)address);
}

// The fields follow the event. `number` has a bit for each that was read, and `values` the program's name.
__noinline int tell_identity(u32 role)
{
    struct thread *thread = current_thread();
    void *ring = own_ring();
    struct event *event = thread ? begin_event(thread, ring, KIND_IDENTITY, FIELDS * FIELD_BYTES) : NULL;
    if (!thread || !event)
        return 0;
    bpf_get_current_comm(event->values, 16);
#pragma unroll
    for (u32 at = 0; at < FIELDS; at++)
        event->number |= read_field(&plan.identity[at], (char *)(event + 1) + at * FIELD_BYTES) << at;
    end_event(event, ring);
    thread->told_role = role + 1;
    return 0;
}

// Tells who the thread is and what it runs, where that is new. Gives whether it is between calls.
// The application's name follows a statement's event, and then its text.
static __always_inline bool note_statement(struct thread *thread)
{
    if (!thread->has_run_statement) {
        u32 role = plan.role ? user_u32(plan.role) : 0;
        if (role + 1 != thread->told_role)
            tell_identity(role);
    }
    u64 status = plan.status_pointer ? user_u64(plan.status_pointer) : 0;
    if (!status)
        return false;
    u32 state = 1u << (user_u32(status + plan.state_at) & 31);
    u64 stamp = user_u64(status + plan.statement_stamp_at);
    bool is_idle = state & plan.idle_states;
    if (stamp == thread->statement_stamp || (state & plan.starting_states))
        return is_idle;
    if (!thread->has_run_statement) {
        // Only now has it logged in.
        thread->told_role = 0;
        tell_identity(0);
        thread->has_run_statement = thread->told_role;
    }
    thread->statement_stamp = stamp;
    // What an idle session ran before it was first seen is history.
    bool is_history = !stamp || (is_idle && !thread->last_return);
    void *ring = own_ring();
    struct event *event = begin_event(thread, ring, KIND_STATEMENT, NAME_BYTES + TEXT_BYTES);
    if (!event)
        return is_idle;
    char *name = (char *)(event + 1);
    event->start = thread->last_return ?: event->at;
    event->flags = thread->last_return ? 0 : FLAG_BEGAN_EARLIER;
    bpf_probe_read_user_str(name, NAME_BYTES, (void *)user_u64(status + plan.application_at));
    event->number = plan.text_capacity;
    if (!is_history)
        event->result =
            bpf_probe_read_user_str(name + NAME_BYTES, TEXT_BYTES, (void *)user_u64(status + plan.text_at));
    end_event(event, ring);
    return is_idle;
}

// `values` hold the block's tag.
static __always_inline void tell_logical(struct thread *thread, u32 outcome, u64 start)
{
    void *ring = own_ring();
    struct event *event = begin_event(thread, ring, KIND_LOGICAL, 0);
    thread->lookup_at = 0;
    if (!event)
        return;
    event->start = start ?: event->at;
    event->number = outcome;
    __builtin_memcpy(event->values, thread->lookup_tag, sizeof(thread->lookup_tag));
    end_event(event, ring);
}

// The server counts a hit just after the look-up, which spares a probe on the function's return.
static __always_inline void settle_lookup(struct thread *thread)
{
    if (thread->lookup_at && user_u64(plan.hit_counter) != thread->lookup_hits)
        tell_logical(thread, OUTCOME_HIT, thread->lookup_at);
}

// One that is neither hit nor followed by an insertion only asked whether the block was there.
static __always_inline void note_lookup(struct thread *thread, u64 tag)
{
    settle_lookup(thread);
    note_statement(thread);
    bpf_probe_read_user(thread->lookup_tag, TAG_BYTES, (void *)tag);
    thread->lookup_hits = user_u64(plan.hit_counter);
    thread->lookup_at = bpf_ktime_get_ns();
}

static __always_inline void note_insertion(struct thread *thread)
{
    settle_lookup(thread);
    if (thread->lookup_at)
        tell_logical(thread, OUTCOME_MISS, thread->lookup_at);
}

// A buffer's number counts from 1, and is negative for a session's own.
static __always_inline void note_change(struct thread *thread, int buffer)
{
    settle_lookup(thread);
    note_statement(thread);
    u64 descriptor = user_u64(plan.descriptors_pointer) + (u64)(buffer - 1) * plan.descriptor_size;
    if (buffer > 0 && !bpf_probe_read_user(thread->lookup_tag, TAG_BYTES, (void *)descriptor))
        tell_logical(thread, OUTCOME_CHANGE, 0);
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Telling who a thread is.
#pragma once

#include "state.h"

static __always_inline bool read_field(const volatile struct field *field, u64 base, char *out)
{
    u64 address = base + field->address, size = field->size;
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
VERIFIED_ONCE int tell_identity(context_t context, u32 role)
{
    struct thread *thread = current_thread();
    struct scratch *scratch = thread ? claim_scratch(thread) : NULL;
    if (!thread || !scratch)
        return 0;
    struct event *event = begin_event(&scratch->framed, thread, KIND_IDENTITY);
    u64 session = thread->standing.session;
    bpf_get_current_comm(event->values, 16);
#pragma unroll
    for (u32 at = 0; at < FIELDS; at++)
        event->number |= read_field(&plan.identity[at], session, scratch->more + at * FIELD_BYTES) << at;
    if (plan.is_marked) {
        bpf_get_current_comm(scratch->more + THREAD_NAME * FIELD_BYTES, 16);
        bpf_probe_read_user_str(scratch->more + FIRST_ARGUMENT * FIELD_BYTES, ARGUMENT_BYTES,
                                (void *)first_program_argument());
        event->number = (session ? event->number : 0) | 1 << THREAD_NAME | 1 << FIRST_ARGUMENT;
    }
    if (tell(context, &scratch->framed, thread, FIELDS * FIELD_BYTES))
        thread->told_role = role + 1;
    release_scratch(scratch);
    return 0;
}

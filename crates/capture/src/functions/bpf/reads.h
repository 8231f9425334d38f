// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Reading the memory that arguments and results point to. It is told in pieces, before its call's event.
#pragma once

#include "state.h"

// Its address is 0 where a pointer on the way cannot be read.
static __always_inline struct range locate(struct thread *thread, struct read *read)
{
    struct range range = {register_at(thread, read->base), (u32)register_at(thread, read->bytes_in)};
    range.bytes += read->bytes;
#pragma unroll
    for (u32 hop = 0; hop < HOPS; hop++)
        if (hop < read->hop_count)
            range.address = user_u64(range.address + read->hops[hop]);
    range.address = range.address ? range.address + read->offset : 0;
    return range;
}

static __always_inline void tell_text(context_t context, struct thread *thread)
{
    long bytes = bpf_probe_read_user_str(thread->piece, TEXT_BYTES + 2, (void *)thread->event.values[0]);
    if (bytes > 0)
        tell(context, thread, at_most(bytes - 1, PIECE_BYTES));
}

// A page at a time, so that all is told up to the first one that is not in memory. An old verifier follows
// each branch of each round, so the sizes are worked out with none.
static __always_inline void tell_bytes(context_t context, struct thread *thread)
{
    volatile u64 *values = thread->event.values;
    values[3] = at_most(values[1], DUMP_BYTES);
    for (u32 page = 0; page <= DUMP_BYTES / PIECE_BYTES && values[2] < values[3]; page++) {
        u64 from = values[0] + values[2], room = PIECE_BYTES - from % PIECE_BYTES;
        s64 excess = values[3] - values[2] - room, if_short = excess >> 63;
        barrier_var(if_short);
        u64 bytes = (room + (excess & if_short) - 1) % PIECE_BYTES + 1;
        if (bpf_probe_read_user(thread->piece, bytes, (void *)from))
            break;
        if (!tell(context, thread, bytes))
            return;
        values[2] += bytes;
    }
    if (!values[2])
        tell(context, thread, 0);
}

static __always_inline void tell_field(context_t context, struct thread *thread)
{
    u64 bytes = at_most(thread->event.values[1], sizeof(u64));
    if (!bpf_probe_read_user(thread->piece, bytes, (void *)thread->event.values[0]))
        tell(context, thread, bytes);
}

static __noinline int tell_reads(context_t context, struct thread *thread, u64 depth, u32 moment, u64 now)
{
    struct frame *frame = frame_at(thread, depth);
    struct function *function = bpf_map_lookup_elem(&functions, &frame->function);
    for (u32 at = 0; function && at < READS; at++) {
        struct read *read = ELEMENT(function->reads, at_most(at, READS - 1));
        if (!(read->moments & moment))
            continue;
        struct range range = locate(thread, read), *kept = ELEMENT(frame->dumps, at_most(at, DUMPS - 1));
        // By the return, the arguments' registers hold other things.
        if (read->moments == (ON_ENTRY | ON_RETURN) && moment == ON_RETURN)
            range = *kept;
        else if (read->moments == (ON_ENTRY | ON_RETURN))
            *kept = range;
        struct event *event = begin_event(thread, KIND_PIECE, now);
        event->read = at;
        event->depth = depth;
        event->values[0] = range.address;
        event->values[1] = range.bytes;
        event->values[2] = 0;
        if (read->is_text)
            tell_text(context, thread);
        else if (at < DUMPS)
            tell_bytes(context, thread);
        else
            tell_field(context, thread);
    }
    return 0;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Each thread's open calls. A call is known by the stack pointer at its entry, which its exits see again.
#pragma once

#include "reads.h"

// Only while there is one.
static __always_inline struct frame *innermost(struct thread *thread)
{
    return frame_at(thread, thread->depth - 1);
}

static __always_inline void close_innermost(struct thread *thread)
{
    thread->depth = innermost(thread)->outside;
}

// Drops the frames below the floor, and those whose return address has been overwritten. Old verifiers go
// through every round of this at each place that calls it, so there is one.
static __noinline int unwind(context_t context, struct thread *thread)
{
    volatile u64 *depth = &thread->depth;
    u64 before = *depth;
    for (u32 round = 0; round < FRAMES && *depth; round++) {
        struct frame *frame = frame_at(thread, *depth - 1);
        u64 found;
        // A stack that is swapped out shows nothing.
        if (frame->sp >= thread->floor &&
            (bpf_probe_read_user(&found, sizeof(found), (void *)frame->sp) || found == frame->return_address))
            break;
        *depth -= 1;
    }
    if (*depth != before) {
        begin_event(thread, KIND_UNWIND, thread->hit_at);
        tell(context, thread, 0);
    }
    return 0;
}

// A call that jumped away has ended with those that jumped to it, unless the thread now enters the target.
static __noinline int settle_jump(struct thread *thread, struct site *site)
{
    u64 start = thread->registers[REGISTER_IP] - site->entry_offset;
    bool is_target = site->enters == thread->jumped_to_function || start == thread->jumped_to_address;
    thread->is_tail = thread->has_jumped && site->enters && is_target &&
                      thread->registers[REGISTER_SP] == innermost(thread)->sp;
    if (thread->has_jumped && !thread->is_tail)
        close_innermost(thread);
    thread->has_jumped = false;
    return 0;
}

static __always_inline bool is_shown(struct thread *thread, u32 role)
{
    if (role == ROLE_ANYWHERE || !thread->depth)
        return role == ROLE_ANYWHERE;
    return role == ROLE_BENEATH ||
           (role == ROLE_CALLEE && innermost(thread)->level < settings.deepest_callee);
}

static __noinline int enter(context_t context, struct thread *thread, struct site *site, u64 now)
{
    struct function *function = bpf_map_lookup_elem(&functions, &site->enters);
    if (!function || !(thread->is_tail || is_shown(thread, function->role)))
        return 0;
    struct frame *frame = frame_at(thread, thread->depth);
    frame->level = function->role == ROLE_ANYWHERE ? 0 : innermost(thread)->level + 1;
    frame->outside = thread->is_tail ? innermost(thread)->outside : thread->depth;
    frame->sp = thread->registers[REGISTER_SP];
    frame->return_address = user_u64(frame->sp);
    frame->function = site->enters;
    tell_reads(context, thread, thread->depth, ON_ENTRY, now);

    // Its duration starts after the reads.
    struct event *event = begin_event(thread, KIND_ENTER, bpf_ktime_get_ns());
    event->spent_ns += event->at - now;
    event->function = site->enters;
    event->qualities = thread->is_tail ? IS_TAIL : 0;
    if (!function->has_exits)
        event->qualities |= IS_ENDLESS;
    else if (thread->depth >= FRAMES)
        event->qualities |= IS_ENDLESS | IS_TOO_DEEP;
    else
        thread->depth++;
    const u8 order[] = {REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_CX, REGISTER_R8, REGISTER_R9};
#pragma unroll
    for (u32 at = 0; at < ARGUMENTS; at++)
        event->values[at] = thread->registers[order[at]];
    tell(context, thread, 0);
    // Those that jumped to it have no end to wait for either.
    if (!function->has_exits)
        thread->depth = frame->outside;
    return 0;
}

static __always_inline void take_return(context_t context, struct thread *thread, u64 now)
{
    for (u32 outward = 1; outward <= TAIL_CALLERS; outward++) {
        if (thread->depth < innermost(thread)->outside + outward)
            break;
        tell_reads(context, thread, thread->depth - outward, ON_RETURN, now);
    }
    begin_event(thread, KIND_RETURN, now)->values[0] = thread->registers[REGISTER_AX];
    tell(context, thread, 0);
    close_innermost(thread);
}

static __always_inline void take_jump(context_t context, struct thread *thread, struct site *site,
                                      u64 address, u64 now)
{
    thread->has_jumped = true;
    thread->jumped_to_function = site->target;
    thread->jumped_to_address = address;
    struct event *event = begin_event(thread, KIND_JUMP, now);
    event->function = site->target;
    event->values[0] = address;
    tell(context, thread, 0);
}

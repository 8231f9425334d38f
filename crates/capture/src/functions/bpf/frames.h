// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Each thread's open calls. A call is known by the stack pointer at its entry, which its exits see again.
#pragma once

#include "reads.h"

// Only while there is one.
static __always_inline struct frame *innermost(struct thread *thread)
{
    return frame_at(thread, thread->depth - 1);
}

// Drops the frames below `sp`, and those whose return address has been overwritten.
static __noinline int unwind(struct thread *thread, u64 sp)
{
    volatile u64 *depth = &thread->depth;
    for (u32 round = 0; round < FRAMES && *depth; round++) {
        struct frame *frame = frame_at(thread, *depth - 1);
        u64 found;
        // A stack that is swapped out shows nothing.
        if (frame->sp >= sp &&
            (bpf_probe_read_user(&found, sizeof(found), (void *)frame->sp) || found == frame->return_address))
            break;
        *depth -= 1;
    }
    return 0;
}

static __always_inline void tell_unwinding(context_t context, struct thread *thread, u64 before, u64 now)
{
    if (thread->depth == before)
        return;
    begin_event(thread, KIND_UNWIND, now);
    tell(context, thread, 0);
}

// A call that jumped away has ended with those that jumped to it, unless the thread now enters the target.
static __always_inline bool lands_in(struct thread *thread, struct site *site)
{
    if (!thread->has_jumped)
        return false;
    thread->has_jumped = false;
    u64 jumper_sp = innermost(thread)->sp, start = thread->registers[REGISTER_IP] - site->entry_offset;
    if (site->enters && thread->registers[REGISTER_SP] == jumper_sp &&
        (site->enters == thread->jumped_to_function || start == thread->jumped_to_address))
        return true;
    unwind(thread, jumper_sp + 1);
    return false;
}

static __always_inline bool is_shown(struct thread *thread, u32 role)
{
    if (role == ROLE_ANYWHERE || !thread->depth)
        return role == ROLE_ANYWHERE;
    return role == ROLE_BENEATH ||
           (role == ROLE_CALLEE && innermost(thread)->level < settings.deepest_callee);
}

static __noinline int enter(context_t context, struct thread *thread, struct site *site, bool is_tail,
                            u64 now)
{
    struct function *function = bpf_map_lookup_elem(&functions, &site->enters);
    u64 sp = thread->registers[REGISTER_SP], before = thread->depth;
    unwind(thread, sp + !is_tail);
    if (!function || !(is_tail || is_shown(thread, function->role))) {
        tell_unwinding(context, thread, before, now);
        return 0;
    }
    struct frame *frame = frame_at(thread, thread->depth);
    frame->level = function->role == ROLE_ANYWHERE ? 0 : innermost(thread)->level + 1;
    frame->sp = sp;
    frame->return_address = user_u64(sp);
    frame->function = site->enters;
    tell_reads(context, thread, thread->depth, ON_ENTRY, now);

    // Its duration starts after the reads.
    struct event *event = begin_event(thread, KIND_ENTER, bpf_ktime_get_ns());
    event->spent_ns += event->at - now;
    event->function = site->enters;
    event->qualities = is_tail ? IS_TAIL : 0;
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
        unwind(thread, sp + 1);
    return 0;
}

// Gives whether an exit is that of the innermost call, and not of one that began unseen or is not shown.
static __always_inline bool leaves_innermost(context_t context, struct thread *thread, u64 now)
{
    u64 sp = thread->registers[REGISTER_SP], before = thread->depth;
    unwind(thread, sp);
    if (thread->depth && innermost(thread)->sp == sp)
        return true;
    tell_unwinding(context, thread, before, now);
    return false;
}

static __always_inline void take_return(context_t context, struct thread *thread, u64 now)
{
    u64 sp = thread->registers[REGISTER_SP];
    for (u32 outward = 1; outward <= TAIL_CALLERS; outward++) {
        u64 depth = thread->depth - outward;
        if (depth >= FRAMES || frame_at(thread, depth)->sp != sp)
            break;
        tell_reads(context, thread, depth, ON_RETURN, now);
    }
    begin_event(thread, KIND_RETURN, now)->values[0] = thread->registers[REGISTER_AX];
    tell(context, thread, 0);
    unwind(thread, sp + 1);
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

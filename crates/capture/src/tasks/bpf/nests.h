// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The statements that a procedure runs within its call.
#pragma once

#include "definitions.h"

#define FRAMES 16

// Of the sections. Dynamic SQL reuses addresses, so only the texts themselves tell statements apart.
VERIFIED_ONCE u64 hash_sections(u32 hook)
{
    struct scratch *scratch = scratch_of(hook);
    if (!scratch)
        return 0;
    *(u64 *)next_section(scratch) = 0;
    u64 hash = 0;
    for (u64 at = sizeof(struct report); at <= SECTION_START_MASK && at < scratch->size; at += sizeof(u64))
        hash = mix(hash, *(u64 *)&scratch->bytes[at]);
    return hash | 1;
}

struct frame {
    u64 next;
    u64 function;
    u64 argument;
};

// Gives 0 if none of the frames from `top` on is a statement.
VERIFIED_ONCE u64 identify_nest(context_t context, u32 hook, u32 plan_index, u64 top)
{
    struct plan *plan = ELEMENT(controls.plans, plan_index & (PLANS - 1));
    struct scratch *scratch = scratch_of(hook);
    struct frame frame = {.next = top};
    if (!scratch)
        return 0;
    scratch->size = sizeof(struct report);
    scratch->levels = 0;
    for (u32 depth = 0; depth < FRAMES && frame.next && scratch->levels < NEST_LEVELS; depth++) {
        if (!read_user(&frame, sizeof(frame), frame.next))
            break;
        u64 text = 0;
        if (frame.function == plan->nest_function) {
            text = user_u64(frame.argument);
        } else if (!depth) {
            u64 cursor = user_u64(plan->cursor_pointer);
            text = cursor ? user_u64(cursor + plan->cursor_text_at) : 0;
            if (text == user_u64(plan->long_text_pointer))
                text = 0;
        }
        if (text && append_text(scratch, TAG_TEXT, text, NEST_TEXT_BYTES) > 0)
            *(volatile u64 *)&scratch->levels += 1;
    }
    if (!scratch->levels)
        return 0;
    u64 id = hash_sections(hook);
    u64 *place = untold(id);
    if (place)
        tell(context, scratch, place, id, REASON_NEST, 0);
    return id;
}

static __always_inline u64 current_nest(struct visit *visit, u32 hook)
{
    if (!visit->plan->nest_top || visit->activity != ACTIVITY_IN_CALL)
        return 0;
    u64 top = user_u64(visit->plan->nest_top);
    return top ? identify_nest(visit->context, hook, visit->task->plan, top) : 0;
}

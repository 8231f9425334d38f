// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What marks on the server's functions tell: waits, calls, parses and logical I/O.
#pragma once

#include "identity.h"

// A handle's event has the statement's number, and the handle in `values`.
static __always_inline void tell_statement(context_t context, struct thread *thread, struct statement now)
{
    struct scratch *scratch = claim_scratch(thread);
    if (!scratch)
        return;
    struct event *event =
        begin_event(&scratch->framed, thread, plan.marks.text_at ? KIND_STATEMENT : KIND_HANDLE);
    u64 size = 0;
    thread->statement_stamp = now.stamp;
    event->start = thread->last_return ?: event->at;
    event->flags = thread->last_return ? 0 : FLAG_BEGAN_EARLIER;
    event->number = plan.marks.text_at ? TEXT_BYTES : now.stamp;
    event->values[0] = now.source;
    if (plan.marks.text_at) {
        size = at_most(now.stamp >> 32, TEXT_BYTES - 1);
        scratch->more[0] = 0;
        // As if it had a NUL.
        event->result =
            bpf_probe_read_user(scratch->more + NAME_BYTES, size, (void *)now.source) ? 0 : size + 1;
        size += NAME_BYTES;
    }
    tell(context, &scratch->framed, thread, at_most(size, sizeof(scratch->more)));
    release_scratch(scratch);
}

// Tells who the thread is and what it runs, where that is new.
VERIFIED_ONCE int note_marked_statement(context_t context)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    if (!thread->told_role)
        tell_identity(context, 0);
    thread->is_idle = thread->standing.calling == CALLING_BETWEEN;
    if (thread->standing.holds_statement || (thread->standing.waits[0] && thread->statement_stamp))
        return 0;
    struct statement now = read_statement(&plan.marks, &thread->standing);
    if (now.stamp && now.stamp != thread->statement_stamp)
        tell_statement(context, thread, now);
    return 0;
}

// `values` hold its three parameters, and its object or all ones. `result` is its end, unless that is now.
VERIFIED_ONCE int tell_wait(context_t context, u32 word, u64 began, u64 ended)
{
    struct thread *thread = current_thread();
    if (!thread || !began)
        return 0;
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_WAIT);
    u64 session = thread->standing.session;
    event->start = began;
    event->result = ended;
    event->wait = word;
    event->values[3] = session && plan.marks.object_at ? user_u32(session + plan.marks.object_at) : ~0u;
    if (session && plan.marks.parameters_at[0]) {
        event->flags = FLAG_HAS_PARAMETERS;
#pragma unroll
        for (u32 at = 0; at < 3; at++)
            event->values[at] = user_u64(session + plan.marks.parameters_at[at]);
    }
    tell(context, &framed, thread, 0);
    return 0;
}

// It did not go on.
static __always_inline void tell_paused_wait(context_t context, struct standing *standing)
{
    if (standing->paused_began)
        tell_wait(context, plan.marks.renewed_wait, standing->paused_began, standing->paused_at);
    standing->paused_began = 0;
}

VERIFIED_ONCE int tell_plain(context_t context, u32 kind)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    struct framed framed;
    begin_event(&framed, thread, kind);
    tell(context, &framed, thread, 0);
    // A text's stamp is new for each execution, and a handle's is not.
    if (kind == KIND_CALL_END && !plan.marks.text_at)
        thread->statement_stamp = 0;
    return 0;
}

// The text follows the event.
VERIFIED_ONCE int tell_parsed_text(context_t context, u64 text, u32 length)
{
    struct thread *thread = current_thread();
    struct scratch *scratch = thread ? claim_scratch(thread) : NULL;
    if (!thread || !scratch)
        return 0;
    u64 size = at_most(length, TEXT_BYTES);
    begin_event(&scratch->framed, thread, KIND_PARSED_TEXT);
    if (bpf_probe_read_user(scratch->more, size, (void *)text))
        size = 0;
    tell(context, &scratch->framed, thread, size);
    release_scratch(scratch);
    return 0;
}

// `number` is the action, and `values` hold its operands.
static __always_inline void tell_visit(context_t context, struct thread *thread, u64 *registers, u32 action)
{
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_VISIT);
    event->number = action;
#pragma unroll
    for (u32 at = 0; at < OPERANDS; at++)
        event->values[at] = OPERAND(&plan.marks, action, at, registers);
    tell(context, &framed, thread, 0);
}

static __always_inline void note_wait(context_t context, struct thread *thread, u64 *registers, u32 action)
{
    struct standing *standing = &thread->standing;
    u32 word = word_at_mark(&plan.marks, action, registers);
    u64 session = session_at_mark(&plan.marks, standing, action, registers, word);
    bool is_idle = is_idle_wait(&plan.marks, word);
    if ((session != standing->session || is_idle) && take_session(&plan.marks, standing, session))
        thread->told_role = 0;
    note_marked_statement(context);
    if (is_idle) {
        bool begins = action == ACTION_BEGIN_WAIT;
        begins ? tell_plain(context, KIND_CALL_END) : tell_wait(context, word, standing->idle_began, 0);
        drop_waits(standing);
        standing->calling = begins ? CALLING_BETWEEN : CALLING_IN_CALL;
        standing->idle_wait = word;
        standing->idle_began = begins ? bpf_ktime_get_ns() : 0;
    } else if (action == ACTION_BEGIN_WAIT) {
        if (!word || !counts_waits(&plan.marks, standing))
            return;
        push_wait(standing, word, bpf_ktime_get_ns());
        if (!resume_wait(&plan.marks, standing))
            tell_paused_wait(context, standing);
    } else if (unwind_to(standing, word)) {
        if (!pause_wait(&plan.marks, standing, bpf_ktime_get_ns()))
            tell_wait(context, standing->waits[0], standing->began[0], 0);
        pop_wait(standing);
    }
}

static __always_inline void take_mark(u64 *registers, u32 action)
{
    context_t context = CONTEXT(registers);
    struct thread *thread = current_thread();
    // The other marks share their traps with those of the tasks, which count them.
    if (action > ACTION_PARSE)
        count_trap(&plan.marks, action);
    if (!thread)
        return;
    struct standing *standing = &thread->standing;
    if (action == ACTION_BEGIN_WAIT || action == ACTION_END_WAIT) {
        note_wait(context, thread, registers, action);
    } else if (action == ACTION_BEGIN_CALL) {
        u64 session = session_at_mark(&plan.marks, standing, action, registers, 0);
        bool is_new = take_session(&plan.marks, standing, session);
        if (take_command(standing, OPERAND(&plan.marks, action, 0, registers)) || is_new)
            thread->told_role = 0;
        standing->calling = CALLING_IN_CALL;
    } else if (action == ACTION_PARSE) {
        tell_parsed_text(context, OPERAND(&plan.marks, action, 0, registers),
                         OPERAND(&plan.marks, action, 1, registers));
        note_marked_statement(context);
        tell_plain(context, KIND_PARSE);
    } else if (action > ACTION_PARSE) {
        note_marked_statement(context);
        tell_visit(context, thread, registers, action);
    } else if (action == ACTION_HOLD_STATEMENT) {
        note_marked_statement(context);
        standing->holds_statement = standing->calling == CALLING_IN_CALL;
    } else if (standing->session) {
        tell_paused_wait(context, standing);
        standing->holds_statement = false;
        note_marked_statement(context);
        tell_plain(context, KIND_CALL_END);
        if (action == ACTION_END_CALL)
            standing->calling = CALLING_BETWEEN;
        if (action == ACTION_LEAVE) {
            *standing = (struct standing){};
            thread->told_role = 0;
        }
    }
    // A statement begins after these, unless it is first seen at one.
    thread->last_return = bpf_ktime_get_ns();
}

MARKS_OF_CALLS_AND_WAITS
MARK(on_consistent, ACTION_CONSISTENT)
MARK(on_current, ACTION_CURRENT)
MARK(on_read, ACTION_READ)
MARK(on_buffer, ACTION_BUFFER)
MARK(on_check, ACTION_CHECK)

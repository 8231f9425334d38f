// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Following a thread from mark to mark: its waits, its session and its statement.
#pragma once

#include "mark_records.h"

typedef const volatile struct marks marks_t;

// Heads the program of an action. Old kernels cannot tell a program which of its probes fired.
#define MARK(name, action)                                                                                   \
    PROBE("uprobe", name, u64)                                                                               \
    {                                                                                                        \
        take_mark(args, action);                                                                             \
    }

#define MARKS_OF_CALLS_AND_WAITS                                                                             \
    MARK(on_begin_wait, ACTION_BEGIN_WAIT)                                                                   \
    MARK(on_end_wait, ACTION_END_WAIT)                                                                       \
    MARK(on_begin_call, ACTION_BEGIN_CALL)                                                                   \
    MARK(on_end_call, ACTION_END_CALL)                                                                       \
    MARK(on_end_statement, ACTION_END_STATEMENT)                                                             \
    MARK(on_hold_statement, ACTION_HOLD_STATEMENT)                                                           \
    MARK(on_leave, ACTION_LEAVE)                                                                             \
    MARK(on_parse, ACTION_PARSE)

static __always_inline void count_trap(marks_t *marks, u32 action)
{
    add_to_count(marks->stepped_actions >> action & 1 ? COUNT_STEPPED_TRAPS : COUNT_EMULATED_TRAPS, 1);
}

// The verifier takes only fixed offsets into a probe's registers.
static __always_inline u64 read_operand(const volatile struct operand *operand, u64 *registers)
{
    u64 value = 0;
    if (operand->position)
        bpf_probe_read_kernel(&value, sizeof(value), (u64 *)address_of(registers) + operand->position);
    return operand->is_member ? user_u32(value + operand->offset) : value;
}

#define OPERAND(marks, action, index, registers)                                                             \
    read_operand(&(marks)->actions[action].operands[index], registers)

// 0 where the mark names no event.
static __always_inline u32 word_at_mark(marks_t *marks, u32 action, u64 *registers)
{
    u32 event = OPERAND(marks, action, 0, registers);
    return marks->actions[action].operands[0].position && event < FILE_WAITS - 1 ? event + 1 : 0;
}

static __always_inline u64 thread_pointer(void)
{
    struct task_struct *current = CURRENT_TASK;
    return bpf_core_field_exists(current->thread.fsbase) ? MEMBER(current, thread.fsbase) : 0;
}

static __always_inline u64 session_in_slot(marks_t *marks, struct standing *standing)
{
    if (marks->slot_kind == SLOT_NONE)
        return standing->session;
    return user_u64(marks->slot + (marks->slot_kind == SLOT_THREAD_LOCAL ? thread_pointer() : 0));
}

static __always_inline u64 session_at_mark(marks_t *marks, struct standing *standing, u32 action,
                                           u64 *registers, u32 word)
{
    if (!marks->actions[action].operands[1].position)
        return session_in_slot(marks, standing);
    u64 session = OPERAND(marks, action, 1, registers) + marks->session_offset;
    bool is_other = word && marks->event_at && (u16)user_u32(session + marks->event_at) + 1u != word;
    return is_other ? standing->session : session;
}

// Gives whether the thread may be someone else now.
static __always_inline bool take_session(marks_t *marks, struct standing *standing, u64 session)
{
    u64 identity = session;
    if (session)
        identity = mix(mix(session, user_u64(session + marks->identity_at[0])),
                       marks->identity_at[1] ? user_u64(session + marks->identity_at[1]) : 0);
    bool is_new = identity != standing->identity;
    standing->session = session;
    standing->identity = identity;
    if (is_new)
        standing->commands = 0;
    return is_new;
}

// Gives the same, since a command such as a replica's makes a session something else.
static __always_inline bool take_command(struct standing *standing, u8 command)
{
    u64 before = standing->commands;
    standing->command = command;
    standing->commands |= 1ull << (command & 63);
    return standing->commands != before;
}

static __always_inline bool is_idle_wait(marks_t *marks, u32 word)
{
    u64 product = 0;
#pragma unroll
    for (u32 at = 0; at < IDLE_WAITS; at++)
        product |= (u64)(marks->idle_waits[at] ^ word) - 1;
    // Only a difference of 0 borrows into the top bit, and this takes no branches to verify.
    return word && product >> 63;
}

// Where calls have marks of their own, the wait for the next one is no part of any.
static __always_inline bool counts_waits(marks_t *marks, struct standing *standing)
{
    return marks->idle_waits[0] || standing->calling != CALLING_BETWEEN;
}

static __always_inline void pop_wait(struct standing *standing)
{
#pragma unroll
    for (u32 at = 0; at < WAIT_DEPTH; at++) {
        standing->waits[at] = at + 1 < WAIT_DEPTH ? standing->waits[at + 1] : 0;
        standing->began[at] = at + 1 < WAIT_DEPTH ? standing->began[at + 1] : 0;
    }
    standing->slept >>= 1;
}

static __always_inline void drop_waits(struct standing *standing)
{
    __builtin_memset(standing->waits, 0, sizeof(standing->waits));
}

// An error can leave a wait without its end. Gives whether the thread is in this one, which is then
// innermost.
static __always_inline bool unwind_to(struct standing *standing, u32 word)
{
    u32 above = 0;
#pragma unroll
    for (; above < WAIT_DEPTH; above++)
        if (standing->waits[above] == word)
            break;
    if (!word || above == WAIT_DEPTH)
        return !word && standing->waits[0];
    for (; above; above--)
        pop_wait(standing);
    return true;
}

static __always_inline void push_wait(struct standing *standing, u32 word, u64 now)
{
    // One that began unseen may have ended so too.
    if (unwind_to(standing, word) || !standing->began[0])
        pop_wait(standing);
#pragma unroll
    for (u32 at = WAIT_DEPTH - 1; at; at--) {
        standing->waits[at] = standing->waits[at - 1];
        standing->began[at] = standing->began[at - 1];
    }
    standing->waits[0] = word;
    standing->began[0] = now;
    standing->slept <<= 1;
}

// For the innermost wait, at its end. Gives whether it may go on, and is kept for that.
static __always_inline bool pause_wait(marks_t *marks, struct standing *standing, u64 now)
{
    const u64 nearly_a_second_ns = 990000000;
    u64 began = standing->began[0];
    if (standing->waits[0] != marks->renewed_wait || !began ||
        now - (standing->paused_at > began ? standing->paused_at : began) < nearly_a_second_ns)
        return false;
    standing->paused_began = began;
    standing->paused_at = now;
    return true;
}

// For a wait that has just begun. Gives whether it is the paused one.
static __always_inline bool resume_wait(marks_t *marks, struct standing *standing)
{
    const u64 longest_pause_ns = 100000000;
    if (!standing->paused_began || standing->waits[0] != marks->renewed_wait ||
        standing->began[0] - standing->paused_at > longest_pause_ns)
        return false;
    standing->began[0] = standing->paused_began;
    standing->paused_began = 0;
    standing->slept |= 1;
    return true;
}

// The low half of `stamp` is the session's own number for it. With a text, the high half is its length.
struct statement {
    u64 stamp;  // 0 if it shows none just now
    u64 source; // its text, or its handle
};

static __always_inline struct statement read_statement(marks_t *marks, struct standing *standing)
{
    u64 session = standing->session;
    if (standing->calling != CALLING_IN_CALL || !session || !marks->statement_at)
        return (struct statement){};
    u64 number = user_u32(session + marks->statement_at);
    if (!marks->text_at)
        return (struct statement){1ull << 32 | number,
                                  marks->handle_at ? user_u64(session + marks->handle_at) : 0};
    u64 text[2];
    bpf_probe_read_user(text, sizeof(text), (void *)(session + marks->text_at));
    return (struct statement){text[0] && text[1] ? text[1] << 32 | number : 0, text[0]};
}

static __always_inline bool matches(const volatile struct pattern *pattern, u64 text[PATTERN_WORDS])
{
    u64 difference = 0;
#pragma unroll
    for (u32 at = 0; at < PATTERN_WORDS; at++)
        difference |= (text[at] ^ pattern->words[at]) & pattern->masks[at];
    return pattern->masks[0] && !difference;
}

static __always_inline u64 first_program_argument(void)
{
    return BPF_CORE_READ(CURRENT_TASK, mm, arg_start);
}

// For a task that has just started a program.
static __always_inline bool is_family(marks_t *marks)
{
    u64 name[PATTERN_WORDS] = {};
    if (BPF_CORE_READ(CURRENT_TASK, mm, exe_file, f_inode, i_ino) != marks->program_inode ||
        BPF_CORE_READ(CURRENT_TASK, nsproxy, ipc_ns, ns.inum) != marks->ipc_namespace)
        return false;
    bpf_probe_read_user_str(name, sizeof(name), (void *)first_program_argument());
    return matches(&marks->names[0], name) || matches(&marks->names[1], name);
}

// A program with no clients is always at work.
static __always_inline u8 calling_at_birth(marks_t *marks)
{
    return marks->has_marks || marks->idles_in_read ? CALLING_NO_CLIENT : CALLING_IN_CALL;
}

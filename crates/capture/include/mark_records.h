// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// A marked plan and where a thread stands by it. Both are described in the model's probe/marks.rs.
#pragma once

#include "kernel.h"

enum mark_limit {
    OPERANDS = 4,
    IDLE_WAITS = 8,
    WAIT_DEPTH = 4,
    PATTERN_WORDS = 4,
    THREAD_NAME = 6,
    FIRST_ARGUMENT = 7,
    ARGUMENT_BYTES = 64,
    FILE_WAITS = 0x10000,
};

enum action {
    ACTION_BEGIN_WAIT,
    ACTION_END_WAIT,
    ACTION_BEGIN_CALL,
    ACTION_END_CALL,
    ACTION_END_STATEMENT,
    ACTION_HOLD_STATEMENT,
    ACTION_LEAVE,
    ACTION_PARSE,
    ACTION_CONSISTENT,
    ACTION_CURRENT,
    ACTION_READ,
    ACTION_BUFFER,
    ACTION_CHECK,
    ACTIONS,
};

enum slot_kind { SLOT_NONE, SLOT_FIXED, SLOT_THREAD_LOCAL };

struct operand {
    u8 position; // of its register, or 0 for none
    u8 is_member;
    u16 offset;
};

struct action_plan {
    struct operand operands[OPERANDS];
};

// A text matches if it has these bytes where the masks say. Without any, none does.
struct pattern {
    u64 words[PATTERN_WORDS];
    u64 masks[PATTERN_WORDS];
};

struct marks {
    s64 session_offset;
    s64 slot;
    u64 program_inode;
    u32 ipc_namespace;
    u32 stepped_actions; // a bit for each
    u32 idle_waits[IDLE_WAITS];
    u32 renewed_wait;
    u8 slot_kind;
    u8 has_marks;
    u8 has_children;
    u8 idles_in_read;
    u16 event_at;
    u16 parameters_at[3];
    u16 object_at;
    u16 statement_at;
    u16 text_at;
    u16 handle_at;
    u16 transaction_at;
    u16 identity_at[2];
    struct pattern names[2];
    struct pattern logs[2];
    struct action_plan actions[ACTIONS];
};

enum calling { CALLING_NO_CLIENT, CALLING_IN_CALL, CALLING_BETWEEN };

struct standing {
    u64 session;
    u64 identity; // a hash of the session and of what changes with its identity
    u64 commands; // a bit for each that the session has used
    u64 idle_began;
    u64 paused_began; // of the plan's renewed wait, between two of its seconds
    u64 paused_at;
    u64 began[WAIT_DEPTH]; // 0 for one that began unseen
    u32 waits[WAIT_DEPTH]; // innermost first
    u32 idle_wait;         // the latest
    u8 calling;
    u8 command;
    u8 slept; // a bit for each of `waits`
    u8 has_met_mark;
    u64 holds_statement;
};

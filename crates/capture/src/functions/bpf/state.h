// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// What the probes are told of each site and function, what they keep of each thread, and what they tell.
#pragma once

#include "marks.h"
#include "output.h"

enum limit {
    FRAMES = 128,
    READS = 8,
    DUMPS = 2,
    HOPS = 3,
    ARGUMENTS = 6,
    TAIL_CALLERS = 4, // how many calls that one `ret` ends have their memory read
    TEXT_BYTES = 256,
    PIECE_BYTES = 4096,
    DUMP_BYTES = 65536,
    LANES = 20,
};

// Positions in x86-64's `pt_regs`, which is part of the kernel's ABI.
enum position {
    REGISTER_R9 = 8,
    REGISTER_R8,
    REGISTER_AX,
    REGISTER_CX,
    REGISTER_DX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_IP = 16,
    REGISTER_FLAGS = 18,
    REGISTER_SP,
    REGISTER_NONE, // holds 0
    REGISTERS,
};

// What a site does, besides entering a function.
enum exit { EXIT_NONE, EXIT_RETURN, EXIT_JUMP, EXIT_COMPUTED_JUMP, EXIT_LOOP, EXIT_LONGJMP, EXIT_CATCH };

// Functions are numbered from 1.
struct site {
    u64 hits;
    s64 displacement; // of a computed jump
    s64 inside_from;  // where such a jump stays in its function, from the site
    u32 inside_bytes;
    u32 taken_when; // a bit for each value of `condition`
    u32 enters;
    u32 entry_offset; // how far into that function it is
    u32 target;
    u32 price_ns;
    u8 exit;
    u8 base;
    u8 index;
    u8 scale;
    u16 is_in_memory;
    u16 is_stepped;
};

// Where a function is shown, besides where a shown one jumps to it.
enum role { ROLE_TAIL_ONLY, ROLE_CALLEE, ROLE_BENEATH, ROLE_ANYWHERE };

enum moment { ON_ENTRY = 1, ON_RETURN = 2 };

// From a register, through the pointers at `hops`, to `offset`.
struct read {
    s64 offset;
    s64 hops[HOPS];
    u32 bytes;
    u8 hop_count;
    u8 base;
    u8 bytes_in; // a register
    u8 is_text;
    u32 moments;
    u32 unused;
};

// Only the first `DUMPS` of its reads can be made at both moments, or be more than a number or a text.
struct function {
    struct read reads[READS];
    u32 role;
    u32 has_exits;
};

struct range {
    u64 address;
    u64 bytes;
};

struct frame {
    u64 sp;
    u64 return_address;
    struct range dumps[DUMPS];
    u32 function;
    u16 outside; // how many frames stay when it returns, since those that jumped to it do not
    u16 level;   // under the nearest call that is shown anywhere
};

enum kind { KIND_ENTER, KIND_RETURN, KIND_JUMP, KIND_UNWIND, KIND_PIECE, KIND_EXIT };

enum quality { IS_TAIL = 1, IS_ENDLESS = 2, IS_TOO_DEEP = 4 };

struct event {
    u64 at;
    u64 spent_ns;
    u32 tid;
    u32 lost;
    u32 function;
    u8 kind;
    u8 depth; // the frames that were alive when it came; of a piece, those outside its own
    u8 qualities;
    u8 read;
    // The arguments, or the result. Of a piece: the read's address and size, and the piece's offset in it.
    u64 values[ARGUMENTS];
};

// A uprobe's program can be preempted, so scratch space is the thread's, and not the CPU's. Values that
// pass through it also look alike to the verifier, whichever way they came.
struct thread {
    u64 depth;
    u64 spent_ns;
    u64 hit_at;
    u64 floor; // no live frame has a lower stack pointer
    u64 jumped_to_address;
    u32 jumped_to_function;
    u16 has_jumped;
    u16 is_tail; // of the entry at hand
    u32 loops_in;
    u32 lost;
    u64 registers[REGISTERS];
    struct frame frames[FRAMES + 1]; // the last is for a call that is too deep to be kept
    u64 size;
    struct event event;
    u8 piece[PIECE_BYTES];
};

struct settings {
    struct marks family;
    u32 deepest_callee;
    u32 follows_children;
};

SETTINGS("settings") struct settings settings = {};

// Sites are set and taken off one by one, and a call's exits must be there whenever its entry is.
CONTROLS u32 is_on = 0;

#define TABLE(name, kind, key_type, value_type)                                                              \
    struct {                                                                                                 \
        __uint(type, kind);                                                                                  \
        __uint(max_entries, 1);                                                                              \
        __type(key, key_type);                                                                               \
        __type(value, value_type);                                                                           \
    } name SEC(".maps")

TABLE(sites, BPF_MAP_TYPE_HASH, u32, struct site);
TABLE(functions, BPF_MAP_TYPE_ARRAY, u32, struct function);
TABLE(processes, BPF_MAP_TYPE_HASH, u32, u32);
TABLE(threads, BPF_MAP_TYPE_HASH, u32, struct thread);
TABLE(new_thread, BPF_MAP_TYPE_ARRAY, u32, struct thread);

static __always_inline u64 register_at(struct thread *thread, u64 position)
{
    return thread->registers[at_most(position, REGISTER_NONE)];
}

static __always_inline struct frame *frame_at(struct thread *thread, u64 depth)
{
    return &thread->frames[at_most(depth, FRAMES)];
}

static __always_inline struct event *begin_event(struct thread *thread, u8 kind, u64 now)
{
    struct event *event = &thread->event;
    event->at = now;
    event->spent_ns = thread->spent_ns;
    event->tid = bpf_get_current_pid_tgid();
    event->kind = kind;
    event->depth = thread->depth;
    event->qualities = 0;
    return event;
}

static __always_inline bool tell(context_t context, struct thread *thread, u64 piece_bytes)
{
    thread->event.lost = thread->lost;
    if (output(context, &thread->size, sizeof(struct event) + piece_bytes)) {
        thread->lost = 0;
        return true;
    }
    thread->lost++;
    add_to_count(COUNT_DROPPED, 1);
    return false;
}

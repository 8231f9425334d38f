// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Each probe is built in two forms. The typed one is the quicker. FALLBACK needs nothing newer than
// Linux 5.4: no typed pointers, ring buffers, global functions, constant settings or kernel statistics.
#pragma once

#ifdef FALLBACK

#define TRACEPOINT(name) "raw_tp/" name
#define SETTINGS(name) SEC(".data." name) volatile
#define VERIFIED_ONCE static __noinline
#define MEMBER(pointer, member) BPF_CORE_READ(pointer, member)
#define CURRENT_TASK ((struct task_struct *)bpf_get_current_task())

// Output needs the hook's own argument.
typedef void *context_t;
#define CONTEXT(argument) (argument)

#else

#define TRACEPOINT(name) "tp_btf/" name
#define SETTINGS(name) SEC(".rodata." name) const volatile
#define VERIFIED_ONCE __noinline
#define MEMBER(pointer, member) ((pointer)->member)
#define CURRENT_TASK bpf_get_current_task_btf()

typedef u64 context_t;
#define CONTEXT(argument) 0

#endif

// The reader writes these as a whole now and then, so every CPU keeps its own cached copy.
#define CONTROLS SEC(".data.controls")

struct common {
    u64 wake_reader_every; // bytes
    u64 name_queue_first;  // a bit for each `block_hook` that does
};

// Each lost its first argument, the queue, in Linux 5.11. Stable kernels took some of those changes.
enum block_hook { BLOCK_RQ_ISSUE, BLOCK_GETRQ, BLOCK_BIO_QUEUE, BLOCK_BIO_REMAP };

SETTINGS("common") struct common common = {};

enum count {
    COUNT_RUN_TIME,
    COUNT_UNREAD_BYTES,
    COUNT_DROPPED,
    COUNT_DROPPED_OF_NO_THREAD,
    COUNT_WAIT_TABLE_FULL,
    COUNT_TASK_TABLE_FULL,
    COUNT_MISSED,
    COUNT_UNREADABLE,
    COUNT_EMULATED_TRAPS,
    COUNT_STEPPED_TRAPS,
    COUNT_STACKS_DROPPED,
    COUNTS,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, COUNTS);
    __type(key, u32);
    __type(value, u64);
} counts SEC(".maps");

static __always_inline void add_to_count(u32 which, u64 more)
{
    u64 *count = bpf_map_lookup_elem(&counts, &which);
    if (count)
        __sync_fetch_and_add(count, more);
}

#ifdef FALLBACK
#define TIMED(work)                                                                                          \
    u64 began = bpf_ktime_get_ns();                                                                          \
    work;                                                                                                    \
    add_to_count(COUNT_RUN_TIME, bpf_ktime_get_ns() - began)

// For work that is quicker than reading the clock twice, and that every program on the host pays for.
#define TIMED_ONE_IN 64
#define TIMED_AT_RANDOM(work)                                                                                \
    u64 drawn_at = bpf_get_prandom_u32() % TIMED_ONE_IN ? 0 : bpf_ktime_get_ns();                            \
    work;                                                                                                    \
    if (drawn_at)                                                                                            \
    add_to_count(COUNT_RUN_TIME, (bpf_ktime_get_ns() - drawn_at) * TIMED_ONE_IN)
#else
#define TIMED(work) work
#define TIMED_AT_RANDOM(work) work
#endif

// Heads a program's body, in which the hook's argument is `args`.
#define PROBE(section, name, type)                                                                           \
    static __always_inline void name##_body(type *args);                                                     \
    SEC(section)                                                                                             \
    int name(type *args)                                                                                     \
    {                                                                                                        \
        TIMED(name##_body(args));                                                                            \
        return 0;                                                                                            \
    }                                                                                                        \
    static __always_inline void name##_body(type *args)

#define ON(tracepoint, name) PROBE(TRACEPOINT(tracepoint), name, u64)

// The verifier takes a negated pointer for a number.
static __always_inline u64 address_of(const void *pointer)
{
    u64 address = (u64)pointer;
    asm("%0 = -%0" : "+r"(address));
    return -address;
}

// An argument of a hook of the block layer, counted from after the queue.
#ifdef FALLBACK
// A kernel refuses to attach a program that could read past the last argument.
static __always_inline u64 block_argument(enum block_hook hook, u64 *args, u32 position)
{
    u64 value;
    bpf_probe_read_kernel(&value, sizeof(value),
                          (u64 *)address_of(args) + position + (common.name_queue_first >> hook & 1));
    return value;
}
#else
#define block_argument(hook, args, position) (args)[position]
#endif

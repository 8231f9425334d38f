// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Events, the threads that are followed, and where to look in their memory.
#pragma once

#include "marks.h"
#include "output.h"

enum limit {
    TEXT_BYTES = 1024,
    NAME_BYTES = 64,
    PATH_PARTS = 12,
    CALLS = 512,
    FIELDS = 8,
    FIELD_BYTES = 96,
};

// What `values` hold is told where each is made.
enum kind {
    KIND_SYSTEM_CALL,
    KIND_STATEMENT,
    KIND_IDENTITY,
    KIND_FILE,
    KIND_LOGICAL,
    KIND_CLOCK,
    KIND_SUBMISSION,
    KIND_REAPING,
    KIND_BIO,
    KIND_REMAP,
    KIND_REQUEST,
    KIND_EXIT,
    KIND_WAIT,
    KIND_CALL_END,
    KIND_HANDLE,
    KIND_PARSED_TEXT,
    KIND_PARSE,
    KIND_VISIT,
};

enum flag {
    FLAG_SLEPT = 1,
    FLAG_IDLE = 2, // the session was between calls
    FLAG_RING = 4, // io_uring
    FLAG_IN_USER_SPACE = 8,
    FLAG_JOURNAL = 16,
    FLAG_METADATA = 32,
    FLAG_IN_CALL = 64,
    FLAG_FLUSHES_FIRST = 128,
    FLAG_FORCED = 256, // it must reach the medium
    FLAG_BEGAN_EARLIER = 512,
    FLAG_HOLDS_DATA = 1024, // a file or a block device
    FLAG_END_UNSEEN = 2048,
    FLAG_HAS_PARAMETERS = 4096,
};

enum outcome { OUTCOME_HIT, OUTCOME_MISS, OUTCOME_CHANGE };

// What the probes do for a system call.
enum care {
    CARE_NONE,
    CARE_FILE,
    CARE_POSITION,
    CARE_OPEN,
    CARE_MAP,
    CARE_BREAK,
    CARE_SEMAPHORE,
    CARE_SUBMIT,
    CARE_REAP,
    CARE_EXECUTE,
};

struct event {
    u64 at;
    u64 start;
    u64 file;
    u64 values[5];
    s64 result;
    u64 off_cpu;
    u32 pid;
    u32 tid;
    u32 wait;
    u32 lost; // by this thread, just before
    u32 number;
    u16 kind;
    u16 flags;
};

struct field {
    u64 address;
    u16 hops[2];
    u8 hop_count;
    u8 size;
    u16 is_text;
};

// Described in the model's probe.rs. All are 0 for a program that is no database.
struct plan {
    u64 wait_pointer;
    u64 status_pointer;
    u64 role;
    u64 hit_counter;
    u64 descriptors_pointer;
    u32 descriptor_size;
    u32 version_at;
    u32 state_at;
    u32 statement_stamp_at;
    u32 text_at;
    u32 application_at;
    u32 text_capacity;
    u32 idle_states;
    u32 starting_states;
    u32 pid_at;
    u64 status_size;
    struct field identity[FIELDS];
    u64 is_marked;
    struct marks marks;
};

struct settings {
    struct plan plan;
    u64 follows_children; // of children
    u64 takes_stacks;
    u8 cares[CALLS];
};

SETTINGS("settings") struct settings settings = {};
#define plan settings.plan

struct framed {
    u64 frame;
    struct event event;
};

struct thread {
    struct framed call; // the system call that it is in, if that has a start
    // The plan's two pointers, once they are known to be its own.
    u64 wait_word;
    u64 status;
    u64 own_wait_word; // the first, for as long as the process lives
    u64 switches;
    u64 left_cpu;
    u64 statement_stamp;
    u64 last_return;
    u64 aio_context;
    // A look-up in the cache, until it is known whether it was a hit.
    u64 lookup_at;
    u64 lookup_hits;
    u32 lookup_tag[6];
    u32 aio_head;
    u32 lost;
    u16 follows_children;
    u16 has_run_statement;
    u32 told_role;      // plus one
    u32 status_version; // when the block was last read whole
    u32 is_idle;
    struct standing standing;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, u32);
    __type(value, struct thread);
} threads SEC(".maps");

// Ids of files that were told, of devices that were used, and of io_uring requests under way.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 65536);
    __type(key, u64);
    __type(value, u64);
} known SEC(".maps");

// Room for an event that has more after it. A probe that is preempted keeps its own meanwhile.
struct scratch {
    u64 users;
    struct framed framed;
    char more[NAME_BYTES + TEXT_BYTES];
};

#define SCRATCHES 4

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCHES);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

static __always_inline struct thread *current_thread(void)
{
    u32 tid = bpf_get_current_pid_tgid();
    return bpf_map_lookup_elem(&threads, &tid);
}

static __always_inline u32 current_wait(struct thread *thread)
{
    struct standing *standing = &thread->standing;
    if (plan.is_marked)
        return standing->waits[0] ?: standing->calling == CALLING_BETWEEN ? standing->idle_wait : 0;
    return plan.wait_pointer ? user_u32(thread->wait_word ?: user_u64(plan.wait_pointer)) : 0;
}

// Here and below, `thread` is NULL for an event that is no followed thread's.
static __always_inline void count_drop(struct thread *thread)
{
    add_to_count(COUNT_DROPPED, 1);
    if (!thread) {
        add_to_count(COUNT_DROPPED_OF_NO_THREAD, 1);
        return;
    }
    // After the gap, it must say again what it is running.
    thread->lost++;
    thread->statement_stamp = thread->last_return = thread->status = 0;
}

static __always_inline void release_scratch(struct scratch *scratch)
{
    __sync_fetch_and_add(&scratch->users, -1);
}

static __always_inline struct scratch *claim_scratch(struct thread *thread)
{
#pragma unroll
    for (u32 at = 0; at < SCRATCHES; at++) {
        u32 key = at;
        struct scratch *scratch = bpf_map_lookup_elem(&scratches, &key);
        if (!scratch)
            break;
        __sync_fetch_and_add(&scratch->users, 1);
        if (*(volatile u64 *)&scratch->users == 1)
            return scratch;
        release_scratch(scratch);
    }
    count_drop(thread);
    return NULL;
}

static __always_inline struct event *begin_event(struct framed *framed, struct thread *thread, u16 kind)
{
    u64 ids = thread ? bpf_get_current_pid_tgid() : 0, now = bpf_ktime_get_ns();
    framed->event = (struct event){.at = now, .start = now, .pid = ids >> 32, .tid = ids, .kind = kind};
    return &framed->event;
}

// `more` bytes follow the event.
static __always_inline bool tell(context_t context, struct framed *framed, struct thread *thread, u64 more)
{
    framed->event.lost = thread ? thread->lost : 0;
    if (!output(context, &framed->frame, sizeof(framed->event) + more)) {
        count_drop(thread);
        return false;
    }
    if (thread)
        thread->lost = 0;
    return true;
}

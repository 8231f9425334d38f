// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Settings, maps, and the seams behind which task state and output are kept.
#pragma once

#include "records.h"

// Set before loading.
const volatile u32 wait_slots = WAIT_SLOTS - 1; // the one after these takes the overflow
const volatile u64 wake_reader_every = 0;       // bytes
const volatile long send_syscall = -1;
const volatile bool issue_names_queue_first = false; // as block_rq_issue did before Linux 5.11
const volatile u8 syscall_places[SYSCALLS] = {};

// Written by the recorder now and then, so every CPU keeps its own cached copy.
struct plan plans[PLANS];
bool statements_shed;
u64 definitions_epoch; // a change has every definition told again

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct task_state);
} tasks SEC(".maps");

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

// A ring for each CPU, so that reporting takes no shared lock.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, u32);
    __array(values, struct ring);
} rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, LOSSES);
    __type(key, u32);
    __type(value, u64);
} losses SEC(".maps");

struct finished_request {
    u64 at;
    u64 made;
    u64 issued;
    u64 disk;
    u64 bio;
    u32 device;
    u32 writes;
};

struct tick {
    u64 at;
    struct program_name program;
};

struct cpu_state {
    struct queue_totals queued;
    u64 tick_count;
    struct tick ticks[TICKS];
    struct finished_request finished; // the latest
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct cpu_state));
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    u32 only = 0;
    return bpf_map_lookup_elem(&cpu_states, &only);
}

// One hook can interrupt another, so each has scratch space of its own.
enum hook { HOOK_SWITCH, HOOK_SEND, HOOK_SAMPLE, HOOK_LIFE, HOOKS };

// Sections start below this offset, which bounds them for the verifier.
#define SECTION_START_MASK 16383

struct scratch {
    u64 size; // of the report so far
    u64 sent_since_wake;
    u64 levels; // of the nest so far
    u8 status[STATUS_BYTES + sizeof(u64)];
    u8 windows[2 * WINDOW_BYTES];
    union {
        struct {
            struct report report;
            struct state_sums accounts[ACCOUNTS];
        };
        struct task_state newborn;
        u8 bytes[SECTION_START_MASK + 1 + sizeof(struct section) + LONG_BYTES];
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, HOOKS);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct scratch));
} scratch_spaces SEC(".maps");

static __always_inline struct scratch *scratch_of(u32 hook)
{
    return bpf_map_lookup_elem(&scratch_spaces, &hook);
}

static __always_inline void count_loss(u32 kind)
{
    u64 *count = bpf_map_lookup_elem(&losses, &kind);
    if (count)
        __sync_fetch_and_add(count, 1);
}

static __always_inline struct task_state *find_task(u32 pid)
{
    struct task_state *task = bpf_map_lookup_elem(&tasks, &pid);
    return task && task->run_state != RUN_DEAD ? task : NULL;
}

static __always_inline bool add_task(u32 pid, struct task_state *task)
{
    return bpf_map_update_elem(&tasks, &pid, task, BPF_ANY) == 0;
}

static __always_inline void remove_task(u32 pid)
{
    bpf_map_delete_elem(&tasks, &pid);
}

// The barrier keeps the compiler from passing on a copy whose bound the verifier has not seen.
static __always_inline u64 at_most(u64 value, u64 limit)
{
    barrier_var(value);
    if (value > limit)
        value = limit;
    barrier_var(value);
    return value;
}

// Sends the report in scratch space, and never waits. The reader has a timer, and is woken only
// when much has been written.
static __always_inline bool output(struct scratch *scratch)
{
    u32 cpu = bpf_get_smp_processor_id();
    void *ring = bpf_map_lookup_elem(&rings, &cpu);
    if (!ring)
        return false;
    u64 wake = BPF_RB_NO_WAKEUP;
    scratch->sent_since_wake += scratch->size;
    if (scratch->sent_since_wake >= wake_reader_every) {
        scratch->sent_since_wake = 0;
        wake = BPF_RB_FORCE_WAKEUP;
    }
    return bpf_ringbuf_output(ring, scratch->bytes, at_most(scratch->size, sizeof(scratch->bytes)), wake) ==
           0;
}

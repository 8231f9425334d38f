// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Settings, maps, and the seams behind which task state and output are kept.
#pragma once

#include "output.h"
#include "records.h"

struct settings {
    long send_syscall;
    u64 wait_slots;  // the one after these takes the overflow
    u64 only_stacks; // the scheduler is not followed
    u8 syscall_places[SYSCALLS];
    u8 file_operations[SYSCALLS];
};

SETTINGS("settings") struct settings settings = {};

struct controls {
    u64 statements_shed;
    u64 stacks_shed;
    u64 definitions_epoch; // a change has every definition told again
    u64 latest_plan;
    struct plan plans[PLANS];
};

CONTROLS struct controls controls = {};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct task_state);
} tasks SEC(".maps");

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

// One hook can interrupt another, so each has scratch space of its own. Marks can be preempted, and have
// several.
#define MARK_SCRATCHES 4
enum hook { HOOK_SWITCH, HOOK_SEND, HOOK_SAMPLE, HOOK_LIFE, HOOK_MARK };
#ifdef MARKED
#define HOOKS (HOOK_MARK + MARK_SCRATCHES)
#else
#define HOOKS HOOK_MARK
#endif

// Sections start below this offset, which bounds them for the verifier.
#define SECTION_START_MASK 16383

struct scratch {
    u64 users;
    u64 levels; // of the nest so far
    u8 status[STATUS_BYTES + sizeof(u64)];
    u8 windows[2 * WINDOW_BYTES];
    u64 size; // of the report so far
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

// Sends the report in scratch space.
static __always_inline bool send_scratch(context_t context, struct scratch *scratch)
{
    return output(context, &scratch->size, at_most(scratch->size, sizeof(scratch->bytes)));
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The few kernel types that the probes use. CO-RE finds each member in the running kernel.
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;
typedef _Bool bool;
#define true 1
#define false 0

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

#define BPF_MAP_TYPE_HASH 1
#define BPF_MAP_TYPE_PERCPU_ARRAY 6
#define BPF_MAP_TYPE_ARRAY_OF_MAPS 12
#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_ANY 0
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2

#define TASK_DEAD 0x80
#define PF_EXITING 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_entity {
    u64 sum_exec_runtime;
};

struct sched_info {
    u64 run_delay;
};

struct task_struct {
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned int __state;
    unsigned int flags;
    int pid;
    int tgid;
};

struct task_struct___before_5_14 {
    long state;
};

struct pt_regs {
    unsigned long orig_ax;
};

struct pt_regs___arm64 {
    int syscallno;
};

#pragma clang attribute pop

static __always_inline u32 scheduler_state(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return ((struct task_struct___before_5_14 *)task)->state;
}

static __always_inline long syscall_number(struct pt_regs *regs)
{
    if (bpf_core_field_exists(regs->orig_ax))
        return regs->orig_ax;
    return ((struct pt_regs___arm64 *)regs)->syscallno;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sending the current task's stack, for the reader to unwind. Only the part in use is copied, a page at a
// time, so that a page that was never touched leaves only a hole. Its head follows its pages. x86-64 only.
#pragma once

#include "output.h"

enum stack_limit {
    STACK_PAGE_BYTES = 4096,
    STACK_PAGES = 64,
    KERNEL_FRAMES = 64,
    SAVED_REGISTERS = 21, // all of pt_regs
    STACK_SCRATCHES = 3,
};

// Every other event has a time in the second word, and never one of these.
enum stack_tag { STACK_PAGE = 1, STACK_HEAD, STACK_WAKE };

struct stack_start {
    u64 at;
    u64 tag;
    u64 tid;
};

struct stack_note {
    u64 nest;
    u32 wait;
    u16 activity;
    u16 has_kernel;
    u64 one_sleep_in; // 0 for a task that is running
};

struct stack_head {
    struct stack_start start;
    struct stack_note note;
    u64 pid;
    u64 code_end; // of its process
    u64 stack_start;
    u64 cpu_ns;
    u64 registers[SAVED_REGISTERS];
    u64 kernel[KERNEL_FRAMES]; // cut to those that there are
};

struct stack_scratch {
    u64 users;
    u64 frame;
    union {
        struct stack_head head;
        struct {
            struct stack_start start;
            u64 address;
            u8 bytes[STACK_PAGE_BYTES];
        } page;
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, STACK_SCRATCHES);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct stack_scratch));
} stack_scratches SEC(".maps");

// One hook can interrupt or preempt another.
static __always_inline struct stack_scratch *claim_stack_scratch(void)
{
#pragma unroll
    for (u32 at = 0; at < STACK_SCRATCHES; at++) {
        u32 key = at;
        struct stack_scratch *scratch = bpf_map_lookup_elem(&stack_scratches, &key);
        if (!scratch)
            break;
        __sync_fetch_and_add(&scratch->users, 1);
        if (*(volatile u64 *)&scratch->users == 1)
            return scratch;
        __sync_fetch_and_add(&scratch->users, -1);
    }
    return NULL;
}

// Any thread but the first has its local variables just above its stack.
static __always_inline u64 stack_top(struct task_struct *current, u64 pointer, u64 stack_start)
{
    u64 locals = bpf_core_field_exists(current->thread.fsbase) ? MEMBER(current, thread.fsbase) : 0;
    return locals > pointer && (locals < stack_start || stack_start < pointer) ? locals : stack_start;
}

static __always_inline bool send_pages(context_t context, struct stack_scratch *scratch, u64 pointer, u64 top)
{
    // A function that calls none may use so much below its stack pointer.
    const u64 red_zone = 128;
    scratch->page.start.tag = STACK_PAGE;
    scratch->page.address = pointer - red_zone;
    for (u32 page = 0; page < STACK_PAGES; page++) {
        u64 address = *(volatile u64 *)&scratch->page.address;
        if (address >= top)
            break;
        u64 end = (address | (STACK_PAGE_BYTES - 1)) + 1;
        u64 size = at_most((end < top ? end : top) - address, STACK_PAGE_BYTES);
        if (!bpf_probe_read_user(scratch->page.bytes, size, (void *)address) &&
            !output(context, &scratch->frame, sizeof(scratch->page) - STACK_PAGE_BYTES + size))
            return false;
        scratch->page.address = end;
    }
    return true;
}

// `hook` is the program's argument.
static __always_inline bool send_stack(void *hook, u64 at, struct stack_note note)
{
    const u32 stack_pointer = 19;
    struct task_struct *current = CURRENT_TASK;
    struct stack_scratch *scratch = claim_stack_scratch();
    bool is_sent = false;
    if (scratch) {
        u64 ids = bpf_get_current_pid_tgid(), start = BPF_CORE_READ(current, mm, start_stack), pointer = 0;
        u64 *registers = (u64 *)address_of(user_registers());
        bpf_probe_read_kernel(&pointer, sizeof(pointer), registers + stack_pointer);
        scratch->page.start = (struct stack_start){.at = at, .tid = (u32)ids};
        // Some threads run only in the kernel, and one that is ending has given up its memory.
        if (!start || !pointer ||
            send_pages(CONTEXT(hook), scratch, pointer, stack_top(current, pointer, start))) {
            struct stack_head *head = &scratch->head;
            head->start.tag = STACK_HEAD;
            head->note = note;
            head->pid = ids >> 32;
            head->code_end = BPF_CORE_READ(current, mm, end_code);
            head->stack_start = start;
            head->cpu_ns = MEMBER(current, se.sum_exec_runtime);
            bpf_probe_read_kernel(head->registers, sizeof(head->registers), registers);
            long kernel = note.has_kernel ? bpf_get_stack(hook, head->kernel, sizeof(head->kernel), 0) : 0;
            u64 size = at_most(kernel > 0 ? kernel : 0, sizeof(head->kernel));
            is_sent = output(CONTEXT(hook), &scratch->frame, sizeof(*head) - sizeof(head->kernel) + size);
        }
        __sync_fetch_and_add(&scratch->users, -1);
    }
    if (!is_sent)
        add_to_count(COUNT_STACKS_DROPPED, 1);
    return is_sent;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Where in the kernel a task sleeps, and what wakes it. Sleeps between calls are left alone.
#pragma once

#include "block.h"
#include "clock.h"
#include "definitions.h"

#ifdef MARKED
#define current_nest(visit, hook) 0
#else
#include "nests.h"
#endif

static __always_inline void note_file(struct visit *visit, u32 descriptor)
{
    struct task_state *task = visit->task;
    struct file *file = file_at(descriptor);
    task->sleep.file = identify_file(visit->context, (u64)file);
    if (!task->sleep.file)
        return;
    struct inode *inode = MEMBER_AT(file, f_inode);
    if ((MEMBER_AT(inode, i_mode) & S_IFMT) != S_IFBLK)
        task->file_system = address_of(MEMBER_AT(inode, i_sb));
}

static __always_inline u32 find_place(struct visit *visit, struct task_struct *current)
{
    // Another CPU may be waking it already.
    u32 state = scheduler_state(current) & ~TASK_WAKING;
    if (state && !(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)))
        return PLACE_STOPPED;
    if (MEMBER(current, reclaim_state))
        return PLACE_RECLAIM;
    struct pt_regs *registers = user_registers();
    long number = syscall_number(registers);
    if (number < 0)
        return PLACE_FAULT;
    u32 place = number < SYSCALLS ? settings.syscall_places[at_most(number, SYSCALLS - 1)] : PLACE_UNKNOWN;
    if (place == PLACE_SELECT)
        return (u32)first_argument(registers) ? PLACE_POLL : PLACE_TIMER;
    if (place == PLACE_DESCRIPTOR)
        note_file(visit, first_argument(registers));
    return place;
}

// One flush sleeps for its data and again for the journal. It is the same call while the task has
// ended no read or write.
static __always_inline u64 mark_of_wait(struct visit *visit, struct task_struct *current)
{
    struct sleep *sleep = &visit->task->sleep;
#ifdef MARKED
    if (visit->task->marked.standing.waits[0])
        return visit->task->marked.standing.began[0] ?: 1;
#endif
    if (sleep->wait >> 24 == visit->plan->lock_class)
        return user_u64(user_u64(visit->plan->lock_stamp_pointer) + visit->plan->lock_stamp_at);
    if (sleep->file && bpf_core_field_exists(current->ioac.syscr))
        return mix(sleep->file, MEMBER(current, ioac.syscr) + MEMBER(current, ioac.syscw));
    return 0;
}

static __always_inline void open_sleep(struct visit *visit, struct task_struct *current, u32 wait)
{
    struct task_state *task = visit->task;
    u32 wait_before = task->sleep.wait;
    task->file_system = 0;
    task->sleep.start = task->since;
    task->sleep.wait = wait;
    task->sleep.file = 0;
    task->sleep.place = find_place(visit, current);
    task->sleep.nest = current_nest(visit, HOOK_SWITCH);
    u64 mark = mark_of_wait(visit, current);
    task->sleep.resumes = mark && mark == task->wait_mark && wait == wait_before;
    task->wait_mark = mark;
    task->sleep_open = true;
}

// Keeps a sample that the sums cannot describe.
static __always_inline void mark_sample(struct visit *visit, struct task_struct *current, u32 wait)
{
    bool reclaims = MEMBER(current, reclaim_state);
    u64 nest = current_nest(visit, HOOK_SAMPLE);
    struct sleep *mark = reclaims || nest ? next_sleep(visit->task) : NULL;
    if (mark)
        *mark = (struct sleep){
            .start = visit->task->since,
            .nest = nest,
            .wait = wait,
            .place = reclaims ? PLACE_RECLAIM_SAMPLE : PLACE_SAMPLE,
        };
}

// An interrupt borrows whatever task is current. It has a stack of its own, unless it came in user
// mode, where the task is in no system call.
static __always_inline bool is_interrupt(struct task_struct *current, u32 flags, u64 hook_stack)
{
    if (hook_stack - address_of(MEMBER(current, stack)) >= KERNEL_STACK_BYTES)
        return true;
    return !(flags & PF_KTHREAD) && syscall_number(user_registers()) < 0;
}

// The waker is current. It writes only `wake`, which the sleeper itself never does.
static __always_inline void note_waker(struct task_state *task, struct task_struct *sleeper, void *hook_stack,
                                       u64 now)
{
    struct task_struct *current = CURRENT_TASK;
    struct wake *wake = &task->sleep.wake;
    u32 flags = MEMBER(current, flags), pid = MEMBER(current, pid);
    bool interrupt = !pid || is_interrupt(current, flags, address_of(hook_stack));
    wake->at = now;
    if (interrupt || (flags & PF_KTHREAD)) {
        bool waits_for_io = is_in_iowait(sleeper) || task->sleep.place == PLACE_REAP;
        if (note_device(task, waits_for_io, !interrupt && (flags & PF_WQ_WORKER)))
            return;
        wake->waker = interrupt ? WAKER_INTERRUPT : WAKER_KERNEL;
    } else {
        wake->waker = find_task(pid) ? WAKER_TASK : WAKER_PROGRAM;
    }
    wake->who = pid;
    if (wake->waker == WAKER_KERNEL || wake->waker == WAKER_PROGRAM)
        read_program_name(current, wake->detail);
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Tells every system call and block request of the threads that are followed. The reader nests them.

#include "async.h"
#include "block.h"
#include "database.h"
#include "stacks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Never read: naming a type here gets it generated for Rust.
struct {
    struct event event;
    enum limit limit;
    enum kind kind;
    enum flag flag;
    enum outcome outcome;
    enum care care;
    enum count count;
    enum action action;
} shared_types;

const struct thread newborn = {};

static __always_inline u64 voluntary_switches(void)
{
    return MEMBER(CURRENT_TASK, nvcsw);
}

static __always_inline u32 care_of(u64 number)
{
    return number < CALLS ? settings.cares[at_most(number, CALLS - 1)] : CARE_NONE;
}

// The top bit is set if writes go to the file's end instead.
static __always_inline u64 position_of(struct file *file)
{
    return MEMBER_AT(file, f_pos) | (u64)(MEMBER_AT(file, f_flags) & O_APPEND) / O_APPEND << 63;
}

// It runs before on_enter, so that its own time is no part of the call's.
ON("sys_enter", on_stack)
{
    if (current_thread())
        send_stack(args, bpf_ktime_get_ns(), (struct stack_note){});
}

// A call's `values` are its first four arguments, and then what its care adds.
ON("sys_enter", on_enter)
{
    struct thread *thread = current_thread();
    if (!thread)
        return;
    struct event *call = &thread->call.event;
    settle_lookup(CONTEXT(args), thread);
    look_for_statement(CONTEXT(args), thread);
    call->flags = thread->is_idle ? FLAG_IDLE : 0;
    if (thread->aio_context)
        look_for_reaping(CONTEXT(args));
    call->number = args[1];
    call->wait = current_wait(thread);
    call->file = call->off_cpu = 0;
    read_arguments((struct pt_regs *)args[0], call->values);
    u32 care = care_of(call->number);
    if (care == CARE_FILE || care == CARE_POSITION) {
        struct file *file = file_at(call->values[0]);
        call->file = identify_file(CONTEXT(args), (u64)file);
        call->values[4] = care == CARE_POSITION ? position_of(file) : 0;
    } else if (care == CARE_MAP) {
        const u64 anonymous = 0x20;
        call->file =
            call->values[3] & anonymous ? 0 : identify_file(CONTEXT(args), (u64)file_at(call->values[4]));
    } else if (care == CARE_SEMAPHORE) {
        call->values[4] = user_u32(call->values[1]) >> 16;
    } else if (care == CARE_BREAK) {
        call->values[4] = BPF_CORE_READ(CURRENT_TASK, mm, brk);
    } else if (care == CARE_REAP) {
        u64 timeout = call->values[4];
        call->values[4] = timeout ? user_u64(timeout) * 1000000000 + user_u64(timeout + 8) : ~0ull;
    }
    thread->switches = voluntary_switches();
    call->start = bpf_ktime_get_ns();
    if (care == CARE_SUBMIT) {
        watch_aio_ring(thread, call->values[0]);
        tell_iocbs(CONTEXT(args), call->values[2], call->values[1]);
    }
}

ON("sys_exit", on_return)
{
    struct thread *thread = current_thread();
    if (!thread || !thread->call.event.start)
        return;
    struct event *call = &thread->call.event;
    s64 result = args[1];
    u32 care = care_of(call->number);
    if (care == CARE_REAP && result > 0) {
        tell_all_reaped(CONTEXT(args), call->values[3], result);
        watch_aio_ring(thread, call->values[0]);
    } else if (care == CARE_OPEN && result >= 0) {
        call->file = identify_file(CONTEXT(args), (u64)file_at(result));
    } else if (care == CARE_EXECUTE) {
        thread->told_role = thread->aio_context = thread->status = thread->wait_word = thread->own_wait_word =
            0;
    }
    u64 ids = bpf_get_current_pid_tgid();
    call->pid = ids >> 32;
    call->tid = ids;
    call->result = result;
    call->flags |= voluntary_switches() != thread->switches ? FLAG_SLEPT : 0;
    thread->last_return = call->at = bpf_ktime_get_ns();
    tell(CONTEXT(args), &thread->call, thread, 0);
    call->start = 0;
}

ON("sched_switch", on_switch)
{
    u32 next = MEMBER((struct task_struct *)args[2], pid);
    struct thread *leaving = current_thread(), *coming = bpf_map_lookup_elem(&threads, &next);
    if (leaving)
        leaving->left_cpu = bpf_ktime_get_ns();
    if (coming && coming->left_cpu)
        coming->call.event.off_cpu += bpf_ktime_get_ns() - coming->left_cpu;
    if (coming)
        coming->left_cpu = 0;
}

static __always_inline void submit_to_ring(context_t context, void *request)
{
    struct thread *thread = current_thread();
    if (thread)
        note_ring_submission(context, thread, address_of(request));
}

ON("io_uring_submit_req", on_ring_submission)
{
    submit_to_ring(CONTEXT(args), (void *)args[0]);
}

// The same hook's name before Linux 6.4.
ON("io_uring_submit_sqe", on_older_ring_submission)
{
    submit_to_ring(CONTEXT(args), (void *)args[0]);
}

ON("io_uring_complete", on_ring_completion)
{
    note_ring_completion(CONTEXT(args), address_of((void *)args[1]));
}

static __always_inline void follow(u32 tid)
{
    bpf_map_update_elem(&threads, &tid, &newborn, BPF_ANY);
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread)
        thread->follows_children = settings.follows_children;
    else
        count_drop(NULL);
}

ON("sched_process_fork", on_fork)
{
    struct task_struct *parent = (struct task_struct *)args[0], *child = (struct task_struct *)args[1];
    u32 parent_tid = MEMBER(parent, pid), tid = MEMBER(child, pid);
    struct thread *thread = bpf_map_lookup_elem(&threads, &parent_tid);
    if (!thread || !(thread->follows_children || MEMBER(child, tgid) == MEMBER(parent, tgid)))
        return;
    follow(tid);
}

static __always_inline void let_go(context_t context, struct thread *thread)
{
    struct framed framed;
    u32 tid = begin_event(&framed, thread, KIND_EXIT)->tid;
    if (!tell(context, &framed, thread, 0))
        add_to_count(COUNT_DROPPED_OF_NO_THREAD, thread->lost);
    bpf_map_delete_elem(&threads, &tid);
}

ON("sched_process_exit", on_exit)
{
    struct thread *thread = current_thread();
    if (thread)
        let_go(CONTEXT(args), thread);
}

// Only for a family that goes by names.
ON("sched_process_exec", on_exec)
{
    struct thread *thread = current_thread();
    bool belongs = is_family(&plan.marks);
    if (thread && !belongs)
        let_go(CONTEXT(args), thread);
    else if (!thread && belongs)
        follow(bpf_get_current_pid_tgid());
}

// By function, in the order of the programs below: whether its argument has moved to the second's register.
CONTROLS u8 has_moved[8] = {};

static __always_inline u64 function_argument(struct pt_regs *registers, u32 function)
{
    if (bpf_core_field_exists(registers->di))
        return has_moved[function] ? BPF_CORE_READ(registers, si) : BPF_CORE_READ(registers, di);
    return BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[0]);
}

PROBE("uprobe", on_lookup, struct pt_regs)
{
    struct thread *thread = current_thread();
    if (thread)
        note_lookup(CONTEXT(args), thread, function_argument(args, 0));
}

PROBE("uprobe", on_insertion, struct pt_regs)
{
    struct thread *thread = current_thread();
    if (thread)
        note_insertion(CONTEXT(args), thread);
}

PROBE("uprobe", on_change, struct pt_regs)
{
    struct thread *thread = current_thread();
    if (thread)
        note_change(CONTEXT(args), thread, function_argument(args, 2));
}

// `number` is the clock, or -1 for the time of day.
static __always_inline void note_clock(void *hook, u32 clock)
{
    context_t context = CONTEXT(hook);
    struct thread *thread = current_thread();
    if (!thread)
        return;
    if (settings.takes_stacks)
        send_stack(hook, bpf_ktime_get_ns(), (struct stack_note){});
    settle_lookup(context, thread);
    look_for_statement(context, thread);
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_CLOCK);
    event->number = clock;
    event->wait = current_wait(thread);
    // A statement begins after these too.
    thread->last_return = thread->last_return ? event->at : 0;
    tell(context, &framed, thread, 0);
}

PROBE("uprobe", on_clock, struct pt_regs)
{
    note_clock(args, function_argument(args, 3));
}

PROBE("uprobe", on_time_of_day, struct pt_regs)
{
    note_clock(args, -1);
}

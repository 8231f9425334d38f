// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The hooks. Each finds the task, and hands it to the state machine in clock.h and calls.h.

#include "calls.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Never read: naming a type here gets it generated for Rust.
struct {
    struct report report;
    struct section section;
    struct queue_totals queue_totals;
    enum place place;
    enum waker waker;
    enum limit limit;
    enum account account;
    enum special_wait special_wait;
    enum run_state run_state;
    enum task_flag task_flag;
    enum reason reason;
    enum activity activity;
    enum content content;
    enum tag tag;
    enum loss loss;
} shared_types;

static __always_inline bool begin_visit(struct visit *visit, struct task_state *task, u32 pid, u32 hook)
{
    *visit = (struct visit){
        .task = task,
        .plan = &plans[task->plan & (PLANS - 1)],
        .scratch = scratch_of(hook),
        .pid = pid,
    };
    return visit->scratch && begin_change(task);
}

static __always_inline bool visit_current(struct visit *visit, u32 hook)
{
    u32 pid = bpf_get_current_pid_tgid();
    struct task_state *task = find_task(pid);
    return task && begin_visit(visit, task, pid, hook);
}

// The outgoing task is still current here, so its memory can be read.
static __always_inline void switch_out(struct task_struct *prev, struct task_state *task, bool preempted,
                                       u64 now)
{
    struct visit visit;
    if (!begin_visit(&visit, task, prev->pid, HOOK_SWITCH))
        return;
    u32 state = preempted ? 0 : scheduler_state(prev);
    charge_cpu(task, now);
    task->run_state = state ? RUN_BLOCKED : RUN_QUEUED;
    if (!state)
        task->throttled = is_throttled(prev);
    agree_with_scheduler(task, prev);
    task->account = ACCOUNT_OPEN;
    task->slot = WAIT_SLOTS;
    if (state & TASK_DEAD) {
        task->run_state = RUN_DEAD;
        if (send_report(&visit, REASON_EXIT)) {
            // The version stays odd: the entry may be another task's the moment it is removed.
            remove_task(visit.pid);
            return;
        }
    } else if (!(prev->flags & PF_EXITING)) {
        begin_off_cpu(&visit, prev, state != 0);
    }
    end_change(task);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *args)
{
    struct task_struct *prev = (struct task_struct *)args[1];
    struct task_struct *next = (struct task_struct *)args[2];
    struct task_state *leaving = prev->pid ? find_task(prev->pid) : NULL;
    struct task_state *arriving = next->pid ? find_task(next->pid) : NULL;
    u64 now = 0;
    if (arriving) {
        now = bpf_ktime_get_ns();
        if (begin_change(arriving)) {
            arrive(arriving, next, now, !prev->pid);
            end_change(arriving);
        }
    }
    if (leaving)
        switch_out(prev, leaving, args[0] & 1, now ?: bpf_ktime_get_ns());
    return 0;
}

// This can run while the woken task is still switching out elsewhere, so it changes no sums.
SEC("tp_btf/sched_waking")
int on_waking(u64 *args)
{
    struct task_struct *sleeper = (struct task_struct *)args[0];
    struct task_state *task = find_task(sleeper->pid);
    if (!task)
        return 0;
    u64 now = bpf_ktime_get_ns();
    task->woken_at = now;
    task->throttled = is_throttled(sleeper);
    if (task->sleep_open)
        note_waker(task, sleeper, args, now);
    return 0;
}

// Read this way, a hook's argument is a number and not a typed pointer.
static __always_inline u64 plain_argument(u64 *argument)
{
    u64 value;
    bpf_probe_read_kernel(&value, sizeof(value), argument);
    return value;
}

SEC("tp_btf/block_rq_issue")
int on_issue(u64 *args)
{
    note_issue(plain_argument(issue_names_queue_first ? args + 1 : args));
    return 0;
}

SEC("tp_btf/block_rq_complete")
int on_completion(u64 *args)
{
    note_completion(plain_argument(args));
    return 0;
}

// A call ends with the send that follows the server's marking itself idle.
static __always_inline int after_send(void)
{
    struct visit visit;
    if (!visit_current(&visit, HOOK_SEND))
        return 0;
    read_status(&visit);
    if (call_has_ended(&visit)) {
        charge_cpu(visit.task, bpf_ktime_get_ns());
        repay_cpu(visit.task);
        end_call(&visit);
    }
    end_change(visit.task);
    return 0;
}

SEC("tp_btf/sock_send_length")
int on_send(u64 *args)
{
    return (int)args[1] > 0 ? after_send() : 0;
}

// Stands in for on_send where the kernel lacks its tracepoint, at a price for every system call.
SEC("tp_btf/sys_exit")
int on_syscall_exit(u64 *args)
{
    return (long)args[1] > 0 && traced_syscall_number((struct pt_regs *)args[0]) == send_syscall
               ? after_send()
               : 0;
}

SEC("perf_event")
int on_sample(void *context)
{
    struct visit visit;
    struct task_struct *current = (struct task_struct *)bpf_get_current_task();
    u64 now = bpf_ktime_get_ns();
    note_tick(current, find_task(bpf_get_current_pid_tgid()), now);
    if (!visit_current(&visit, HOOK_SAMPLE))
        return 0;
    if (!(BPF_CORE_READ(current, flags) & PF_EXITING)) {
        charge_cpu(visit.task, now);
        take_sample(&visit, current);
    }
    end_change(visit.task);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *args)
{
    struct task_struct *child = (struct task_struct *)args[1];
    struct task_state *parent = find_task(((struct task_struct *)args[0])->pid);
    struct scratch *scratch = scratch_of(HOOK_LIFE);
    if (!parent || !scratch || !(parent->flags & TASK_FOLLOW_CHILDREN) || child->pid != child->tgid)
        return 0;
    struct task_state *task = &scratch->newborn;
    __builtin_memset(task, 0, __builtin_offsetof(struct task_state, waits));
    task->birth = task->since = task->call_start = bpf_ktime_get_ns();
    task->run_state = RUN_QUEUED;
    task->slot = WAIT_SLOTS;
    task->role = parent->role;
    task->plan = parent->plan;
    if (!add_task(child->pid, task))
        count_loss(LOSS_TASK_TABLE);
    return 0;
}

// The last chance to learn what a process was that never slept and was never sampled.
SEC("tp_btf/sched_process_exit")
int on_exit(u64 *args)
{
    struct visit visit;
    if (!visit_current(&visit, HOOK_LIFE))
        return 0;
    if (!visit.task->sums.sequence) {
        charge_cpu(visit.task, bpf_ktime_get_ns());
        send_report(&visit, REASON_PROGRESS);
    }
    end_change(visit.task);
    return 0;
}

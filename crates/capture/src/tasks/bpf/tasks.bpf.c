// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The hooks. Each finds the task, and hands it to the state machine in clock.h and calls.h. They are built
// again as MARKED, so that neither kind of server pays for the other's.

#ifdef MARKED
#include "marked_calls.h"
#else
#include "calls.h"
#endif
#include "stacks.h"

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
    enum count count;
    struct marked_news marked_news;
    enum mark_limit mark_limit;
    enum action action;
    enum slot_kind slot_kind;
    enum calling calling;
    enum file_operation file_operation;
    struct stack_head stack_head;
    enum stack_limit stack_limit;
    enum stack_tag stack_tag;
} shared_types;

static __always_inline bool begin_visit(struct visit *visit, context_t context, struct task_state *task,
                                        u32 pid, u32 hook)
{
    *visit = (struct visit){
        .context = context,
        .task = task,
        .plan = ELEMENT(controls.plans, task->plan & (PLANS - 1)),
        .scratch = scratch_of(hook),
        .pid = pid,
    };
    return visit->scratch && begin_change(task);
}

static __always_inline bool visit_current(struct visit *visit, context_t context, u32 hook)
{
    u32 pid = bpf_get_current_pid_tgid();
    struct task_state *task = find_task(pid);
    return task && begin_visit(visit, context, task, pid, hook);
}

// The outgoing task is still current here, so its memory can be read.
static __always_inline void switch_out(context_t context, struct task_struct *prev, struct task_state *task,
                                       bool preempted, u64 now)
{
    struct visit visit;
    if (!begin_visit(&visit, context, task, MEMBER(prev, pid), HOOK_SWITCH))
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
    } else if (!(MEMBER(prev, flags) & PF_EXITING)) {
        begin_off_cpu(&visit, prev, state != 0);
    }
    end_change(task);
}

ON("sched_switch", on_switch)
{
    struct task_struct *prev = (struct task_struct *)args[1];
    struct task_struct *next = (struct task_struct *)args[2];
    u32 prev_pid = MEMBER(prev, pid), next_pid = MEMBER(next, pid);
    struct task_state *leaving = prev_pid ? find_task(prev_pid) : NULL;
    struct task_state *arriving = next_pid ? find_task(next_pid) : NULL;
    u64 now = 0;
    if (arriving) {
        now = bpf_ktime_get_ns();
        if (begin_change(arriving)) {
            arrive(arriving, next, now, !prev_pid);
            end_change(arriving);
        }
    }
    if (leaving)
        switch_out(CONTEXT(args), prev, leaving, args[0] & 1, now ?: bpf_ktime_get_ns());
}

// This can run while the woken task is still switching out elsewhere, so it changes no sums.
ON("sched_waking", on_waking)
{
    struct task_struct *sleeper = (struct task_struct *)args[0];
    struct task_state *task = find_task(MEMBER(sleeper, pid));
    if (!task)
        return;
    u64 now = bpf_ktime_get_ns();
    task->woken_at = now;
    task->throttled = is_throttled(sleeper);
    if (task->sleep_open)
        note_waker(task, sleeper, args, now);
    else
        note_caller(task);
}

ON("block_rq_issue", on_issue)
{
    note_issue(address_of((void *)block_argument(BLOCK_RQ_ISSUE, args, 0)));
}

ON("block_rq_complete", on_completion)
{
    note_completion((struct request *)args[0]);
}

PROBE("perf_event", on_sample, void)
{
    struct visit visit;
    struct task_struct *current = CURRENT_TASK;
    u64 now = bpf_ktime_get_ns();
    note_tick(current, find_task(bpf_get_current_pid_tgid()), now);
    if (!visit_current(&visit, CONTEXT(args), HOOK_SAMPLE))
        return;
    if (!(MEMBER(current, flags) & PF_EXITING)) {
        // After a hypervisor's pause this can run before the scheduler has heard of it. A sample could then
        // report the pause as CPU time.
        const u64 sample_period_ns = 1000000000 / SAMPLES_A_SECOND;
        bool is_late = now > visit.task->since + sample_period_ns + sample_period_ns / 50;
        charge_cpu(visit.task, now);
        if (settle_cpu(visit.task) || !is_late)
            take_sample(&visit, current);
    }
    end_change(visit.task);
}

// It is in scratch space until it is added.
static __always_inline struct task_state *newborn(u32 plan)
{
    struct scratch *scratch = scratch_of(HOOK_LIFE);
    if (!scratch)
        return NULL;
    struct task_state *task = &scratch->newborn;
    __builtin_memset(task, 0, __builtin_offsetof(struct task_state, waits));
    task->birth = task->since = task->call_start = bpf_ktime_get_ns();
    task->run_state = RUN_QUEUED;
    task->slot = task->marked.slot = WAIT_SLOTS;
    task->plan = plan;
    return task;
}

static __always_inline void add_newborn(u32 pid, struct task_state *task)
{
    // An ended task whose last report found no room loses its entry to the next with its pid.
    struct task_state *former = bpf_map_lookup_elem(&tasks, &pid);
    bool displaces = former && former->run_state == RUN_DEAD;
    if (!add_task(pid, task) || displaces)
        add_to_count(COUNT_TASK_TABLE_FULL, 1);
}

#ifdef MARKED
#include "marked_hooks.h"
#else
#include "status_hooks.h"
#endif

// The last chance to learn what a process was that never slept and was never sampled.
ON("sched_process_exit", on_exit)
{
    struct visit visit;
    if (!visit_current(&visit, CONTEXT(args), HOOK_LIFE))
        return;
    if (!visit.task->sums.sequence) {
        charge_cpu(visit.task, bpf_ktime_get_ns());
        send_report(&visit, REASON_PROGRESS);
    }
    end_change(visit.task);
}

#include "stack_hooks.h"

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The hooks for a program whose functions are marked.
#pragma once

static __always_inline marks_t *marks_of(u32 plan)
{
    return &controls.plans[plan & (PLANS - 1)].marks;
}

static __always_inline struct task_state *marked_newborn(u32 plan)
{
    struct task_state *task = newborn(plan);
    if (task) {
        task->flags = TASK_IDENTITY_DUE;
        task->marked.standing.calling = calling_at_birth(marks_of(plan));
    }
    return task;
}

ON("sched_process_fork", on_fork)
{
    struct task_struct *child = (struct task_struct *)args[1];
    struct task_state *parent = find_task(MEMBER((struct task_struct *)args[0], pid));
    if (!parent || (MEMBER(child, pid) == MEMBER(child, tgid) && !marks_of(parent->plan)->has_children))
        return;
    struct task_state *task = marked_newborn(parent->plan);
    if (task)
        add_newborn(MEMBER(child, pid), task);
}

// A thread that starts a program takes its process's number, so it ends under its own and begins anew.
ON("sched_process_exec", on_exec)
{
    struct task_struct *current = (struct task_struct *)args[0];
    u32 pid = MEMBER(current, pid), old_pid = args[1];
    struct task_state *task = find_task(old_pid);
    marks_t *marks = marks_of(controls.latest_plan);
    bool belongs = marks->names[0].masks[0] ? is_family(marks) : task != NULL;
    struct visit visit;
    if (task && belongs && pid == old_pid) {
        task->flags |= TASK_IDENTITY_DUE;
        return;
    }
    if (task && begin_visit(&visit, CONTEXT(args), task, old_pid, HOOK_LIFE)) {
        charge_cpu(task, bpf_ktime_get_ns());
        task->run_state = RUN_DEAD;
        send_report(&visit, REASON_EXIT) ? remove_task(old_pid) : end_change(task);
    }
    task = belongs ? marked_newborn(controls.latest_plan) : NULL;
    if (!task)
        return;
    task->run_state = RUN_ON_CPU;
    task->kernel_cpu_ns = MEMBER(current, se.sum_exec_runtime);
    task->cpu_lost_ns = time_lost_by_cpu(current);
    add_newborn(pid, task);
}

// Gives HOOKS if preempted marks hold them all.
VERIFIED_ONCE u32 claim_scratch(void)
{
    for (u32 hook = HOOK_MARK; hook < HOOKS; hook++) {
        struct scratch *scratch = scratch_of(hook);
        if (!scratch)
            break;
        __sync_fetch_and_add(&scratch->users, 1);
        if (*(volatile u64 *)&scratch->users == 1)
            return hook;
        __sync_fetch_and_add(&scratch->users, -1);
    }
    add_to_count(COUNT_MISSED, 1);
    return HOOKS;
}

static __always_inline void take_mark(u64 *registers, u32 action)
{
    u32 pid = bpf_get_current_pid_tgid();
    struct task_state *task = find_task(pid);
    count_trap(marks_of(controls.latest_plan), action);
    if (!task || !marks_of(task->plan)->has_marks)
        return;
    if (action <= ACTION_END_WAIT && !counts_waits(marks_of(task->plan), &task->marked.standing))
        return;
    struct visit visit;
    if (begin_visit(&visit, CONTEXT(registers), task, pid, claim_scratch())) {
        charge_cpu(task, bpf_ktime_get_ns());
        act_on_mark(&visit, registers, action);
        end_change(task);
    }
    if (visit.scratch)
        __sync_fetch_and_add(&visit.scratch->users, -1);
}

MARKS_OF_CALLS_AND_WAITS

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The hooks for a server of processes with status blocks.
#pragma once

static __always_inline void find_client(struct visit *visit)
{
    struct client *client = &visit->task->client;
    u32 descriptor;
    if (read_user(&descriptor, sizeof(descriptor), user_u64(visit->plan->client_descriptor)))
        meet_client(client, descriptor);
    if (client->peer.is_tcp)
        client->reply = user_u64(visit->plan->reply_pointer);
}

// A call ends with the send that follows the server's marking itself idle.
static __always_inline void after_send(context_t context)
{
    struct visit visit;
    if (!visit_current(&visit, context, HOOK_SEND))
        return;
    if (!visit.task->client.socket)
        find_client(&visit);
    look_at_client(&visit.task->client);
    read_status(&visit);
    if (call_has_ended(&visit)) {
        charge_cpu(visit.task, bpf_ktime_get_ns());
        settle_cpu(visit.task);
        end_call(&visit);
    }
    end_change(visit.task);
}

ON("sock_send_length", on_send)
{
    if ((int)args[1] > 0)
        after_send(CONTEXT(args));
}

// Stands in for on_send where the kernel lacks its tracepoint, at a price for every system call.
SEC(TRACEPOINT("sys_exit"))
int on_syscall_exit(u64 *args)
{
    struct pt_regs *registers = (struct pt_regs *)args[0];
    TIMED_AT_RANDOM(bool has_sent = (long)args[1] > 0 && syscall_number(registers) == settings.send_syscall);
    if (has_sent) {
        TIMED(after_send(CONTEXT(args)));
    }
    return 0;
}

ON("sched_process_fork", on_fork)
{
    struct task_struct *child = (struct task_struct *)args[1];
    struct task_state *parent = find_task(MEMBER((struct task_struct *)args[0], pid));
    if (!parent || !(parent->flags & TASK_FOLLOW_CHILDREN) || MEMBER(child, pid) != MEMBER(child, tgid))
        return;
    struct task_state *task = newborn(parent->plan);
    if (!task)
        return;
    task->role = parent->role;
    add_newborn(MEMBER(child, pid), task);
}

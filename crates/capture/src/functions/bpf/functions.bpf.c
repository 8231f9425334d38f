// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Tells the calls of chosen functions, from probes on their entries and exits. No return address is changed.

#include "frames.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define PAGE_BITS 12

// Rust gets only the types that a variable has.
struct {
    enum limit limit;
    enum position position;
    enum exit exit;
    enum role role;
    enum moment moment;
    enum kind kind;
    enum quality quality;
} shared_types;

static __always_inline struct thread *current_thread(void)
{
    u64 ids = bpf_get_current_pid_tgid();
    u32 tid = ids, pid = ids >> 32, zero = 0;
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread || !bpf_map_lookup_elem(&processes, &pid))
        return thread;
    struct thread *blank = bpf_map_lookup_elem(&new_thread, &zero);
    if (!blank || bpf_map_update_elem(&threads, &tid, blank, BPF_NOEXIST))
        add_to_count(COUNT_DROPPED_OF_NO_THREAD, 1);
    return bpf_map_lookup_elem(&threads, &tid);
}

// The flags for carry, parity, zero, sign and overflow, from the lowest bit up.
static __always_inline u32 condition(struct thread *thread)
{
    u64 flags = thread->registers[REGISTER_FLAGS];
    return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
}

static __always_inline u64 computed_target(struct thread *thread, struct site *site)
{
    u64 operand =
        register_at(thread, site->base) + register_at(thread, site->index) * site->scale + site->displacement;
    return site->is_in_memory ? user_u64(operand) : operand;
}

// glibc scrambles the stack pointer in a `jmp_buf`, and musl does not. 0 where neither gives a likely one.
static __always_inline u64 longjmp_stack(struct thread *thread)
{
    const u64 stack_at = 48, guard_at = 48, rotation = 17, farthest = 1 << 30;
    u64 sp = thread->registers[REGISTER_SP], plain = user_u64(thread->registers[REGISTER_DI] + stack_at);
    u64 unscrambled = (plain >> rotation | plain << (64 - rotation)) ^ user_u64(thread_pointer() + guard_at);
    return unscrambled - sp < farthest ? unscrambled : plain - sp < farthest ? plain : 0;
}

static __noinline u64 floor_of_stack(struct thread *thread, struct site *site)
{
    if (site->exit == EXIT_LONGJMP)
        return longjmp_stack(thread);
    bool is_new_call = site->enters && !thread->is_tail && site->enters != thread->loops_in;
    return thread->registers[REGISTER_SP] + (is_new_call || site->exit == EXIT_CATCH);
}

static __noinline int leave(context_t context, struct thread *thread, struct site *site)
{
    u64 now = site->enters ? bpf_ktime_get_ns() : thread->hit_at, address = 0;
    u8 exit = site->exit;
    if (exit >= EXIT_LONGJMP || !(site->taken_when >> condition(thread) & 1))
        return 0;
    if (exit == EXIT_LOOP) {
        thread->loops_in = site->target;
        return 0;
    }
    if (exit == EXIT_COMPUTED_JUMP) {
        address = computed_target(thread, site);
        if (address - (thread->registers[REGISTER_IP] + site->inside_from) < site->inside_bytes)
            return 0;
    }
    // Otherwise its call began unseen, or is not shown.
    if (!thread->depth || innermost(thread)->sp != thread->registers[REGISTER_SP])
        return 0;
    if (exit == EXIT_RETURN)
        take_return(context, thread, now);
    else
        take_jump(context, thread, site, address, now);
    return 0;
}

static __noinline int take_site(u64 *registers, u32 key)
{
    struct site *site = bpf_map_lookup_elem(&sites, &key);
    if (!site)
        return 0;
    __sync_fetch_and_add(&site->hits, 1);
    add_to_count(site->is_stepped ? COUNT_STEPPED_TRAPS : COUNT_EMULATED_TRAPS, 1);
    struct thread *thread = is_on ? current_thread() : NULL;
    if (!thread)
        return 0;
    thread->hit_at = bpf_ktime_get_ns();
    bpf_probe_read_kernel(thread->registers, REGISTER_NONE * sizeof(u64), (void *)address_of(registers));
    settle_jump(thread, site);
    thread->floor = floor_of_stack(thread, site);
    unwind(CONTEXT(registers), thread);
    if (site->enters && site->enters == thread->loops_in)
        thread->loops_in = 0;
    else if (site->enters)
        enter(CONTEXT(registers), thread, site, thread->hit_at);
    if (site->exit)
        leave(CONTEXT(registers), thread, site);
    thread->spent_ns += site->price_ns + bpf_ktime_get_ns() - thread->hit_at;
    return 0;
}

#ifndef FALLBACK
PROBE("uprobe.multi", on_any_site, u64)
{
    take_site(args, bpf_get_attach_cookie(args));
}
#endif

// An old kernel does not say which probe fired, and a library lies elsewhere in each process, though always
// on a page's boundary. So sites with the same place in their pages get different programs.
#define LANE(number)                                                                                         \
    PROBE("uprobe", on_lane_##number, u64)                                                                   \
    {                                                                                                        \
        take_site(args, number << PAGE_BITS | (args[REGISTER_IP] & ((1 << PAGE_BITS) - 1)));                 \
    }
// clang-format off
#define TEN_LANES(tens) LANE(tens##0) LANE(tens##1) LANE(tens##2) LANE(tens##3) LANE(tens##4) \
                        LANE(tens##5) LANE(tens##6) LANE(tens##7) LANE(tens##8) LANE(tens##9)
TEN_LANES()
TEN_LANES(1)
// clang-format on

static __always_inline void follow(u32 pid)
{
    if (bpf_map_update_elem(&processes, &pid, &pid, BPF_ANY))
        add_to_count(COUNT_TASK_TABLE_FULL, 1);
}

ON("sched_process_fork", on_fork)
{
    struct task_struct *parent = (void *)args[0], *child = (void *)args[1];
    u32 parent_pid = MEMBER(parent, tgid);
    if (bpf_map_lookup_elem(&processes, &parent_pid))
        follow(MEMBER(child, tgid));
}

static __always_inline void forget_thread(context_t context)
{
    u32 tid = bpf_get_current_pid_tgid();
    struct thread *thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread)
        return;
    begin_event(thread, KIND_EXIT, bpf_ktime_get_ns());
    tell(context, thread, 0);
    bpf_map_delete_elem(&threads, &tid);
}

ON("sched_process_exit", on_exit)
{
    u64 ids = bpf_get_current_pid_tgid();
    u32 pid = ids >> 32;
    forget_thread(CONTEXT(args));
    if (pid == (u32)ids)
        bpf_map_delete_elem(&processes, &pid);
}

// A server's processes may be started by another program, and they start other programs themselves.
ON("sched_process_exec", on_exec)
{
    u32 pid = bpf_get_current_pid_tgid() >> 32;
    forget_thread(CONTEXT(args));
    if (settings.follows_children && is_family(&settings.family))
        follow(pid);
    else if (settings.follows_children)
        bpf_map_delete_elem(&processes, &pid);
}

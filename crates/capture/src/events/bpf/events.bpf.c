// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Tells every system call and block request of the threads that are followed. The reader nests them.

#include "async.h"
#include "database.h"
#include "requests.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Never read: naming a type here gets it generated for Rust.
struct {
    struct event event;
    enum limit limit;
    enum kind kind;
    enum flag flag;
    enum outcome outcome;
    enum care care;
} shared_types;

const volatile struct thread newborn = {};

static __always_inline u64 voluntary_switches(void)
{
    return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), nvcsw);
}

static __always_inline u32 care_of(u64 number)
{
    barrier_var(number);
    return number < CALLS ? cares[number] : CARE_NONE;
}

// A call's `values` are its first four arguments, and then what its care adds.
SEC("tp_btf/sys_enter")
int on_enter(u64 *args)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    struct event *call = &thread->call;
    settle_lookup(thread);
    call->flags = note_statement(thread) ? FLAG_IDLE : 0;
    if (thread->aio_context)
        look_for_reaping();
    call->number = args[1];
    call->wait = current_wait();
    call->file = call->off_cpu = 0;
    read_arguments((struct pt_regs *)args[0], call->values);
    u32 care = care_of(call->number);
    if (care == CARE_FILE || care == CARE_POSITION) {
        struct file *file = file_at(call->values[0]);
        call->file = identify_file((u64)file);
        call->values[4] = care == CARE_POSITION ? BPF_CORE_READ(file, f_pos) : 0;
    } else if (care == CARE_MAP) {
        const u64 anonymous = 0x20;
        call->file = call->values[3] & anonymous ? 0 : identify_file((u64)file_at(call->values[4]));
    } else if (care == CARE_SEMAPHORE) {
        call->values[4] = user_u32(call->values[1]) >> 16;
    } else if (care == CARE_BREAK) {
        call->values[4] = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), mm, brk);
    } else if (care == CARE_REAP) {
        u64 timeout = call->values[4];
        call->values[4] = timeout ? user_u64(timeout) * 1000000000 + user_u64(timeout + 8) : ~0ull;
    }
    thread->switches = voluntary_switches();
    call->start = bpf_ktime_get_ns();
    if (care == CARE_SUBMIT) {
        watch_aio_ring(thread, call->values[0]);
        tell_iocbs(call->values[2], call->values[1]);
    }
    return 0;
}

SEC("tp_btf/sys_exit")
int on_return(u64 *args)
{
    struct thread *thread = current_thread();
    if (!thread || !thread->call.start)
        return 0;
    struct event *call = &thread->call;
    s64 result = args[1];
    u32 care = care_of(call->number);
    if (care == CARE_REAP && result > 0) {
        tell_all_reaped(call->values[3], result);
        watch_aio_ring(thread, call->values[0]);
    } else if (care == CARE_OPEN && result >= 0) {
        call->file = identify_file((u64)file_at(result));
    } else if (care == CARE_EXECUTE) {
        thread->told_role = thread->aio_context = 0;
    }
    void *ring = own_ring();
    struct event *event = begin_event(thread, ring, KIND_SYSTEM_CALL, 0);
    if (event) {
        __builtin_memcpy(event->values, call->values, sizeof(event->values));
        event->start = call->start;
        event->file = call->file;
        event->off_cpu = call->off_cpu;
        event->wait = call->wait;
        event->number = call->number;
        event->result = result;
        event->flags = call->flags | (voluntary_switches() != thread->switches ? FLAG_SLEPT : 0);
        thread->last_return = event->at;
        end_event(event, ring);
    }
    call->start = 0;
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *args)
{
    u32 next = ((struct task_struct *)args[2])->pid;
    struct thread *leaving = current_thread(), *coming = bpf_map_lookup_elem(&threads, &next);
    if (leaving)
        leaving->left_cpu = bpf_ktime_get_ns();
    if (coming && coming->left_cpu)
        coming->call.off_cpu += bpf_ktime_get_ns() - coming->left_cpu;
    if (coming)
        coming->left_cpu = 0;
    return 0;
}

static __always_inline int submit_to_ring(void *request)
{
    struct thread *thread = current_thread();
    if (thread)
        note_ring_submission(thread, address_of(request));
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_ring_submission(u64 *args)
{
    return submit_to_ring((void *)args[0]);
}

// The same hook's name before Linux 6.4.
SEC("tp_btf/io_uring_submit_sqe")
int on_older_ring_submission(u64 *args)
{
    return submit_to_ring((void *)args[0]);
}

SEC("tp_btf/io_uring_complete")
int on_ring_completion(u64 *args)
{
    note_ring_completion(address_of((void *)args[1]));
    return 0;
}

static __always_inline u64 device_of_bio(struct bio *bio)
{
    struct bio___before_5_12 *older = (void *)bio;
    struct gendisk *disk = bpf_core_field_exists(older->bi_disk) ? older->bi_disk : bio->bi_bdev->bd_disk;
    return (u32)(disk->major << 20 | disk->first_minor);
}

#define HAS_FLAG(bio, flag) ((bio)->bi_opf >> bpf_core_enum_value(enum req_flag_bits, flag) & 1)

// `values` hold its disk, sector and bytes, `number` its operation, and `result` its partition.
static __always_inline void describe_bio(struct event *event, struct bio *bio)
{
    u64 device = device_of_bio(bio);
    event->values[0] = device;
    event->values[1] = bio->bi_iter.bi_sector;
    event->values[2] = bio->bi_iter.bi_size;
    event->number = bio->bi_opf & REQ_OP_MASK;
    event->flags = (HAS_FLAG(bio, __REQ_META) ? FLAG_METADATA : 0) |
                   (HAS_FLAG(bio, __REQ_FUA) ? FLAG_FORCED : 0) |
                   (HAS_FLAG(bio, __REQ_PREFLUSH) ? FLAG_FLUSHES_FIRST : 0);
    // A kernel with the older form names no partition here.
    if (bpf_core_field_exists(bio->bi_bdev))
        event->result = bio->bi_bdev->bd_dev;
    if (!bpf_map_lookup_elem(&known, &device))
        bpf_map_update_elem(&known, &device, &device, BPF_ANY);
}

static __always_inline bool is_journal(void)
{
    u64 name[2];
    bpf_get_current_comm(name, sizeof(name));
    return (name[0] & 0xffffffffff) == 0x2f3264626a; // jbd2/
}

// Ownership is taken here, since another task often issues the request. `file` is the key of the
// submission that a worker of io_uring made it for.
static __always_inline void note_bio(struct bio *bio)
{
    struct thread *thread = current_thread();
    u64 key = thread ? 0 : request_of_worker();
    u64 *submitter = key ? bpf_map_lookup_elem(&known, &key) : NULL;
    void *ring = own_ring();
    struct event *event = thread || submitter || is_journal() ? begin_event(thread, ring, KIND_BIO, 0) : NULL;
    if (!event)
        return;
    describe_bio(event, bio);
    if (thread) {
        event->flags |= thread->call.start ? FLAG_IN_CALL : 0;
    } else if (submitter) {
        event->file = key;
        event->pid = *submitter >> 32;
        event->tid = *submitter;
    } else {
        event->flags |= FLAG_JOURNAL;
    }
    end_event(event, ring);
}

SEC("tp_btf/block_bio_queue")
int on_bio(u64 *args)
{
    WITH_FIRST_ARGUMENT(args, struct bio, note_bio);
    return 0;
}

// A volume may hand a bio on from a thread of its own. The last two `values` are where it came from.
// Only kernels from 5.11 on load this.
SEC("tp_btf/block_bio_remap")
int on_remap(u64 *args)
{
    u64 device = (u32)args[1];
    void *ring = own_ring();
    struct event *event =
        bpf_map_lookup_elem(&known, &device) ? begin_event(NULL, ring, KIND_REMAP, 0) : NULL;
    if (!event)
        return 0;
    struct bio *bio = (struct bio *)args[0];
    describe_bio(event, bio);
    // The sector is still that within the partition.
    if (bpf_core_field_exists(bio->bi_bdev->bd_start_sect))
        event->values[1] += bio->bi_bdev->bd_start_sect;
    event->values[3] = device;
    event->values[4] = args[2];
    end_event(event, ring);
    return 0;
}

SEC("tp_btf/block_rq_issue")
int on_issue(u64 *args)
{
    WITH_FIRST_ARGUMENT(args, struct request, begin_flight);
    return 0;
}

// As a bio, with `start` at its issue.
SEC("tp_btf/block_rq_complete")
int on_completion(u64 *args)
{
    struct flight ended;
    if (!end_flight((struct request *)args[0], args[2], &ended))
        return 0;
    u64 device = ended.device;
    void *ring = own_ring();
    struct event *event =
        bpf_map_lookup_elem(&known, &device) ? begin_event(NULL, ring, KIND_REQUEST, 0) : NULL;
    if (!event)
        return 0;
    event->start = ended.issued;
    event->values[0] = device;
    event->values[1] = ended.sector;
    event->values[2] = ended.bytes;
    event->number = ended.operation;
    event->result = (int)args[1];
    end_event(event, ring);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *args)
{
    struct task_struct *parent = (struct task_struct *)args[0], *child = (struct task_struct *)args[1];
    u32 parent_tid = parent->pid, tid = child->pid;
    struct thread *thread = bpf_map_lookup_elem(&threads, &parent_tid);
    if (thread && (thread->follows_children || child->tgid == parent->tgid) &&
        bpf_map_update_elem(&threads, &tid, (void *)&newborn, BPF_ANY))
        __sync_fetch_and_add(&dropped, 1);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(u64 *args)
{
    struct thread *thread = current_thread();
    u32 tid = bpf_get_current_pid_tgid();
    void *ring = own_ring();
    struct event *event = thread ? begin_event(thread, ring, KIND_EXIT, 0) : NULL;
    if (event)
        end_event(event, ring);
    else if (thread)
        __sync_fetch_and_add(&dropped_of_no_thread, thread->lost);
    if (thread)
        bpf_map_delete_elem(&threads, &tid);
    return 0;
}

// By function, in the order of the programs below: whether its argument has moved to the second's register.
u32 has_moved[5];

static __always_inline u64 function_argument(struct pt_regs *registers, u32 function)
{
    if (bpf_core_field_exists(registers->di))
        return has_moved[function] ? BPF_CORE_READ(registers, si) : BPF_CORE_READ(registers, di);
    return BPF_CORE_READ((struct pt_regs___arm64 *)registers, regs[0]);
}

SEC("uprobe")
int on_lookup(struct pt_regs *registers)
{
    struct thread *thread = current_thread();
    if (thread)
        note_lookup(thread, function_argument(registers, 0));
    return 0;
}

SEC("uprobe")
int on_insertion(struct pt_regs *registers)
{
    struct thread *thread = current_thread();
    if (thread)
        note_insertion(thread);
    return 0;
}

SEC("uprobe")
int on_change(struct pt_regs *registers)
{
    struct thread *thread = current_thread();
    if (thread)
        note_change(thread, function_argument(registers, 2));
    return 0;
}

// `number` is the clock, or -1 for the time of day.
static __always_inline int note_clock(u32 clock)
{
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    settle_lookup(thread);
    note_statement(thread);
    void *ring = own_ring();
    struct event *event = begin_event(thread, ring, KIND_CLOCK, 0);
    if (event) {
        event->number = clock;
        event->wait = current_wait();
        // A statement begins after these too.
        thread->last_return = thread->last_return ? event->at : 0;
        end_event(event, ring);
    }
    return 0;
}

SEC("uprobe")
int on_clock(struct pt_regs *registers)
{
    return note_clock(function_argument(registers, 3));
}

SEC("uprobe")
int on_time_of_day(struct pt_regs *registers)
{
    return note_clock(-1);
}

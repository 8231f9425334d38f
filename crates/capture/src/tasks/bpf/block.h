// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Which block request ended a sleep. A request is tied to a task by the wake-up that its end causes,
// so it does not matter who submitted it.
#pragma once

#include "maps.h"

struct issued_request {
    u64 request;
    u64 at;
};

// By a hash of the request's address. One that loses its place counts as issued when it was made.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 16384);
    __type(key, u32);
    __type(value, struct issued_request);
} in_flight SEC(".maps");

// By disk. File systems finish writes in a worker, which may run later and on another CPU.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, u64);
    __type(value, struct finished_request);
} latest_writes SEC(".maps");

static __always_inline struct issued_request *place_in_flight(u64 request)
{
    u32 index = request * 0x9e3779b97f4a7c15 >> 50;
    return bpf_map_lookup_elem(&in_flight, &index);
}

static __always_inline void note_issue(u64 request)
{
    struct issued_request *place = place_in_flight(request);
    if (place)
        *place = (struct issued_request){.request = request, .at = bpf_ktime_get_ns()};
}

static __always_inline void note_completion(struct request *request)
{
    const u64 fresh_ns = 20000;
    u64 address = address_of(request);
    struct issued_request *issued = place_in_flight(address);
    struct cpu_state *cpu = this_cpu();
    struct gendisk *disk = disk_of(request);
    if (!issued || !cpu || !disk)
        return;
    struct finished_request *done = &cpu->finished;
    done->at = bpf_ktime_get_ns();
    done->made = MEMBER(request, start_time_ns);
    // A request that waits for a cache flush is not issued itself.
    done->issued = issued->request == address ? issued->at : done->made;
    if (issued->request == address)
        issued->request = 0;
    done->disk = address_of(disk);
    done->bio = address_of(MEMBER(request, bio));
    done->device = number_of(disk);
    done->writes = MEMBER(request, cmd_flags) & REQ_OP_WRITE;
    if (!done->writes)
        return;
    struct finished_request *latest = bpf_map_lookup_elem(&latest_writes, &done->disk);
    // All CPUs share it, so a disk of a million writes a second must not change it as often.
    if (!latest)
        bpf_map_update_elem(&latest_writes, &done->disk, done, BPF_ANY);
    else if (done->at > latest->at + fresh_ns)
        *latest = *done;
}

static __always_inline bool reads_swap(struct finished_request *done)
{
    struct bio *bio = (struct bio *)done->bio;
    struct page *page = BPF_CORE_READ(bio, bi_io_vec, bv_page);
    u64 flags; // a page's first member, whose type has changed
    bpf_probe_read_kernel(&flags, sizeof(flags), page);
    return flags >> bpf_core_enum_value(enum pageflags, PG_swapbacked) & 1;
}

// Gives whether the kernel is waking the task for a request that has ended.
static __always_inline bool note_device(struct task_state *task, bool waits_for_io, bool by_worker)
{
    const u64 longest_ending_ns = 500000;
    struct wake *wake = &task->sleep.wake;
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return false;
    struct finished_request *done = &cpu->finished;
    bool fits = waits_for_io && wake->at - done->at < longest_ending_ns;
    if (by_worker && task->file_system) {
        struct super_block *file_system = (struct super_block *)task->file_system;
        u64 disk = (u64)BPF_CORE_READ(file_system, s_bdev, bd_disk);
        if (!fits || done->disk != disk) {
            done = bpf_map_lookup_elem(&latest_writes, &disk);
            fits = true;
        }
    }
    if (!done || !fits || done->at < task->sleep.start || !done->issued)
        return false;
    wake->waker = task->sleep.place == PLACE_FAULT && reads_swap(done) ? WAKER_SWAP : WAKER_DEVICE;
    wake->who = done->device;
    wake->detail[0] = done->made;
    wake->detail[1] = done->issued;
    return true;
}

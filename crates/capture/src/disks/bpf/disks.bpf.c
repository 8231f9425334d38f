// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sums every block request's latency by device, operation and size, and tells of the slow ones.

#include "output.h"
#include "requests.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define BUCKETS 400 // as in the model's histogram.rs, in microseconds
#define MOST_DEVICES 64

struct settings {
    u64 slow_ns;
    // Each is 0 for any.
    u64 only_operations;
    u64 only_program[2];
    u32 only_devices[MOST_DEVICES];
    u32 only_pid;
    u32 least_bytes;
    u32 most_bytes;
    u32 has_filter;
};

SETTINGS("settings") struct settings settings = {};

CONTROLS u32 generation = 0; // the reader takes the sums of the one before

struct sums_key {
    u32 generation;
    u32 device;
    u32 operation;
    u32 size_power;
    u32 cpu; // only in the fallback
};

struct sums {
    u64 bytes;
    u64 total_ns;
    u64 least_ns; // inverted, since other CPUs start with zeros
    u64 most_ns;
    u32 buckets[BUCKETS];
};

const struct sums no_sums = {};

// Kernels such as 5.10 and RHEL 8's warn of a raw tracepoint whose map allocates, and panic if they are set
// to. So the fallback's is made in advance. It has the CPU in its key, so that idle CPUs take no room.
struct {
#ifdef FALLBACK
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8192);
#else
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
#endif
    __type(key, struct sums_key);
    __type(value, struct sums);
} sums SEC(".maps");

// The task that issues a request is often not the one that made it.
struct owner {
    u64 bio;
    u64 pid;
    u64 program[2];
};

struct owner owners[1 << FLIGHT_BITS];

// One that is slow, that found no room for its sums, or whose end was not seen.
struct single_request {
    u64 at; // 0 for the last of these
    u64 is_summed;
    struct flight flight;
};

struct framed_request {
    u64 frame;
    struct single_request request;
};

// Never read: naming a type here gets it generated for Rust.
struct {
    struct single_request request;
    enum count count;
} shared_types;

static __always_inline void tell(context_t context, struct framed_request *framed)
{
    if (!output(context, &framed->frame, sizeof(framed->request)))
        add_to_count(COUNT_DROPPED, 1);
}

ON("block_getrq", on_request)
{
    struct task_struct *current = CURRENT_TASK;
    u64 bio = address_of((void *)block_argument(BLOCK_GETRQ, args, 0));
    struct owner *owner = &owners[place_of(bio)];
    owner->bio = bio;
    owner->pid = MEMBER(current, tgid);
#ifdef FALLBACK
    bpf_get_current_comm(owner->program, sizeof(owner->program));
#else
    __builtin_memcpy(owner->program, current->comm, sizeof(owner->program));
#endif
}

ON("block_rq_issue", on_issue)
{
    struct request *request = (struct request *)block_argument(BLOCK_RQ_ISSUE, args, 0);
    struct flight *flight = place_for(request);
    if (!flight)
        return;
    if (has_ended_unseen(flight, request))
        tell(CONTEXT(args), &(struct framed_request){.request.flight = *flight});
    begin_flight(flight, request);
    u64 bio = address_of(MEMBER(request, bio));
    struct owner *owner = &owners[place_of(bio)];
    flight->pid = bio && owner->bio == bio ? owner->pid : 0;
    flight->program[0] = owner->program[0];
    flight->program[1] = owner->program[1];
}

static __always_inline bool is_wanted(struct flight *flight)
{
    bool has_device = !settings.only_devices[0];
    for (u32 at = 0; at < MOST_DEVICES && !has_device && settings.only_devices[at]; at++)
        has_device = settings.only_devices[at] == flight->device;
    bool has_program = flight->pid && flight->program[0] == settings.only_program[0] &&
                       flight->program[1] == settings.only_program[1];
    return has_device &&
           (!settings.only_operations || settings.only_operations >> (flight->operation & 63) & 1) &&
           (!settings.only_pid || flight->pid == settings.only_pid) &&
           (!settings.only_program[0] || has_program) && flight->bytes >= settings.least_bytes &&
           (!settings.most_bytes || flight->bytes <= settings.most_bytes);
}

static __always_inline u64 power_of(u64 value)
{
    u64 power = 0;
#pragma unroll
    for (u64 step = 16; step; step /= 2) {
        // All ones if any bit is left above the step. It has no branch to guess.
        u64 shift = (u64)((s64)(0 - (value >> step)) >> 63) & step;
        value >>= shift;
        power += shift;
    }
    return power;
}

ON("block_rq_complete", on_completion)
{
    struct framed_request framed;
    struct single_request *ended = &framed.request;
    if (!end_flight((struct request *)args[0], args[2], &ended->flight) || !ended->flight.device ||
        (settings.has_filter && !is_wanted(&ended->flight)))
        return;
    ended->at = bpf_ktime_get_ns();
    u64 length = ended->at > ended->flight.issued ? ended->at - ended->flight.issued : 0;
    struct sums_key key = {generation, ended->flight.device, ended->flight.operation,
                           power_of(ended->flight.bytes), 0};
#ifdef FALLBACK
    key.cpu = bpf_get_smp_processor_id();
#endif
    struct sums *own = bpf_map_lookup_elem(&sums, &key);
    if (!own) {
        bpf_map_update_elem(&sums, &key, &no_sums, BPF_NOEXIST);
        own = bpf_map_lookup_elem(&sums, &key);
    }
    if (own) {
        u64 microseconds = length / 1000, shift = power_of(microseconds | 16) - 4;
        u64 bucket = shift * 16 + (microseconds >> shift);
        own->buckets[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
        own->bytes += ended->flight.bytes;
        own->total_ns += length;
        own->least_ns = ~length > own->least_ns ? ~length : own->least_ns;
        own->most_ns = length > own->most_ns ? length : own->most_ns;
    }
    if (own && length < settings.slow_ns)
        return;
    ended->is_summed = own != NULL;
    tell(CONTEXT(args), &framed);
}

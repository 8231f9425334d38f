// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Sums every block request's latency by device, operation and size, and tells of the slow ones.

#include "output.h"
#include "requests.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define BUCKETS 400 // as in the model's histogram.rs, in microseconds
#define MOST_DEVICES 64

const volatile u64 slow_ns = 0;
// Each is 0 for any.
const volatile u32 only_devices[MOST_DEVICES] = {};
const volatile u64 only_operations = 0;
const volatile u32 only_pid = 0;
const volatile u64 only_program[2] = {};
const volatile u32 least_bytes = 0;
const volatile u32 most_bytes = 0;

u32 generation; // the reader takes the sums of the one before

struct sums_key {
    u32 generation;
    u32 device;
    u32 operation;
    u32 size_power;
};

struct sums {
    u64 bytes;
    u64 total_ns;
    u64 least_ns; // inverted, since other CPUs start with zeros
    u64 most_ns;
    u32 buckets[BUCKETS];
};

const struct sums no_sums = {};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 16384);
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

// One that is slow, or that found no room for its sums.
struct slow_request {
    u64 at;
    u64 is_summed;
    struct flight flight;
};

// Never read: naming a type here gets it generated for Rust.
struct slow_request shared_type;

static __always_inline void note_owner(struct bio *bio)
{
    u64 address = address_of(bio);
    struct owner *owner = &owners[place_of(address)];
    owner->bio = address;
    owner->pid = bpf_get_current_pid_tgid() >> 32;
    bpf_get_current_comm(owner->program, sizeof(owner->program));
}

SEC("tp_btf/block_getrq")
int on_request(u64 *args)
{
    WITH_FIRST_ARGUMENT(args, struct bio, note_owner);
    return 0;
}

static __always_inline void note_issue(struct request *request)
{
    struct flight *flight = begin_flight(request);
    u64 bio = address_of(request->bio);
    struct owner *owner = &owners[place_of(bio)];
    if (!flight)
        return;
    flight->pid = bio && owner->bio == bio ? owner->pid : 0;
    flight->program[0] = owner->program[0];
    flight->program[1] = owner->program[1];
}

SEC("tp_btf/block_rq_issue")
int on_issue(u64 *args)
{
    WITH_FIRST_ARGUMENT(args, struct request, note_issue);
    return 0;
}

static __always_inline bool is_wanted(struct flight *flight)
{
    bool has_device = !only_devices[0];
    for (u32 at = 0; at < MOST_DEVICES && only_devices[at]; at++)
        has_device |= only_devices[at] == flight->device;
    bool has_program =
        flight->pid && flight->program[0] == only_program[0] && flight->program[1] == only_program[1];
    return has_device && (!only_operations || only_operations >> (flight->operation & 63) & 1) &&
           (!only_pid || flight->pid == only_pid) && (!only_program[0] || has_program) &&
           flight->bytes >= least_bytes && (!most_bytes || flight->bytes <= most_bytes);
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

SEC("tp_btf/block_rq_complete")
int on_completion(u64 *args)
{
    struct slow_request ended;
    if (!end_flight((struct request *)args[0], args[2], &ended.flight) || !ended.flight.device ||
        !is_wanted(&ended.flight))
        return 0;
    ended.at = bpf_ktime_get_ns();
    u64 length = ended.at > ended.flight.issued ? ended.at - ended.flight.issued : 0;
    struct sums_key key = {generation, ended.flight.device, ended.flight.operation,
                           power_of(ended.flight.bytes)};
    struct sums *own = bpf_map_lookup_elem(&sums, &key);
    if (!own) {
        bpf_map_update_elem(&sums, &key, &no_sums, BPF_NOEXIST);
        own = bpf_map_lookup_elem(&sums, &key);
    }
    if (own) {
        u64 microseconds = length / 1000, shift = power_of(microseconds | 16) - 4;
        u64 bucket = shift * 16 + (microseconds >> shift);
        own->buckets[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
        own->bytes += ended.flight.bytes;
        own->total_ns += length;
        own->least_ns = ~length > own->least_ns ? ~length : own->least_ns;
        own->most_ns = length > own->most_ns ? length : own->most_ns;
    }
    if (own && length < slow_ns)
        return 0;
    void *ring = own_ring();
    ended.is_summed = own != NULL;
    if (!ring || bpf_ringbuf_output(ring, &ended, sizeof(ended), BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&dropped, 1);
    return 0;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Block requests from their issue to their end.
#pragma once

#include "kernel.h"

#define REQ_OP_MASK 0xff
#define REQ_OP_FLUSH 2
#define FLIGHT_BITS 14
#define WAYS 4

// Before Linux 5.11, the hooks name the queue first.
const volatile bool names_queue_first = false;

// The reader looks for stuck requests in these.
struct flight {
    u64 request; // 0 for a free place
    u64 issued;
    u64 sector;
    u32 bytes;
    u32 device;
    u32 operation;
    u32 pid;
    u64 program[2];
    u64 fills_cache_line;
};

struct flight flights[(1 << FLIGHT_BITS) + WAYS];

static __always_inline u64 place_of(u64 address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - FLIGHT_BITS);
}

// A trip through the stack makes a pointer a number.
static __always_inline u64 address_of(void *pointer)
{
    u64 address;
    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

// With a `wanted` of 0, a free place for the request at `address`.
static __always_inline struct flight *find_flight(u64 address, u64 wanted)
{
    struct flight *first = &flights[place_of(address)];
#pragma unroll
    for (u32 way = 0; way < WAYS; way++)
        if (first[way].request == wanted)
            return &first[way];
    return NULL;
}

static __always_inline u32 device_of(struct request *request)
{
    struct request___before_5_17 *older = (void *)request;
    struct gendisk *disk = bpf_core_field_exists(older->rq_disk) ? older->rq_disk : request->q->disk;
    return disk->major << 20 | disk->first_minor;
}

// A request that is issued again keeps its place.
static __always_inline struct flight *begin_flight(struct request *request)
{
    u64 address = address_of(request);
    struct flight *flight = find_flight(address, address) ?: find_flight(address, 0);
    if (!flight)
        return NULL;
    flight->request = address;
    flight->issued = bpf_ktime_get_ns();
    flight->sector = request->__sector;
    flight->bytes = request->__data_len;
    flight->device = device_of(request);
    flight->operation = request->cmd_flags & REQ_OP_MASK;
    return flight;
}

// Gives false for a part of a request, and for one that only waited for a flush. One that found no
// place counts as issued when it was made.
static __always_inline bool end_flight(struct request *request, u32 bytes, struct flight *ended)
{
    u64 address = address_of(request);
    struct flight *flight = find_flight(address, address);
    if (bytes < request->__data_len)
        return false;
    if (flight) {
        *ended = *flight;
        barrier();
        flight->request = 0;
        return true;
    }
    *ended = (struct flight){
        .issued = request->start_time_ns,
        .sector = request->__sector,
        .bytes = bytes,
        .device = device_of(request),
        .operation = request->cmd_flags & REQ_OP_MASK,
    };
    return ended->issued && (bytes || ended->operation == REQ_OP_FLUSH);
}

// Runs `handle` on the hook's own argument. The barrier keeps both ways apart for the verifier.
#define WITH_FIRST_ARGUMENT(args, type, handle)                                                              \
    do {                                                                                                     \
        if (names_queue_first) {                                                                             \
            handle((type *)(args)[1]);                                                                       \
            barrier();                                                                                       \
        } else {                                                                                             \
            barrier();                                                                                       \
            handle((type *)(args)[0]);                                                                       \
        }                                                                                                    \
    } while (0)

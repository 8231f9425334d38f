// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Block requests from their issue to their end.
#pragma once

#include "kernel.h"

#define REQ_OP_MASK 0xff
#define REQ_OP_FLUSH 2
#define FLIGHT_BITS 13
#define WAYS 4

// The reader looks for stuck requests in these. Each fills a cache line.
struct flight {
    u64 request; // 0 for a free place
    u64 made;
    u64 issued;
    u64 sector;
    u32 bytes;
    u32 device;
    u32 operation;
    u32 pid;
    u64 program[2];
};

struct flight flights[(1 << FLIGHT_BITS) + WAYS] SEC(".bss.flights");

static __always_inline u64 place_of(u64 address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - FLIGHT_BITS);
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

// A request that is issued again keeps its place.
static __always_inline struct flight *place_for(struct request *request)
{
    u64 address = address_of(request);
    return find_flight(address, address) ?: find_flight(address, 0);
}

// Whether the place still holds an earlier use of the request's memory, for whose end no probe ran.
static __always_inline bool has_ended_unseen(struct flight *place, struct request *request)
{
    return place->request && place->made != MEMBER(request, start_time_ns);
}

static __always_inline void describe_flight(struct flight *flight, struct request *request)
{
    flight->made = MEMBER(request, start_time_ns);
    flight->sector = MEMBER(request, __sector);
    flight->bytes = MEMBER(request, __data_len);
    flight->device = number_of(disk_of(request));
    flight->operation = MEMBER(request, cmd_flags) & REQ_OP_MASK;
}

static __always_inline void begin_flight(struct flight *place, struct request *request)
{
    place->issued = bpf_ktime_get_ns();
    describe_flight(place, request);
    // Last, so that the reader never takes it for the one before.
    barrier();
    place->request = address_of(request);
}

// Gives false for a part of a request, and for one that only waited for a flush. One that found no
// place counts as issued when it was made.
static __always_inline bool end_flight(struct request *request, u32 bytes, struct flight *ended)
{
    u64 address = address_of(request);
    struct flight *flight = find_flight(address, address);
    if (bytes < MEMBER(request, __data_len))
        return false;
    if (flight && !has_ended_unseen(flight, request)) {
        *ended = *flight;
        barrier();
        flight->request = 0;
        return true;
    }
    *ended = (struct flight){};
    describe_flight(ended, request);
    ended->issued = ended->made;
    return ended->issued && (bytes || ended->operation == REQ_OP_FLUSH);
}

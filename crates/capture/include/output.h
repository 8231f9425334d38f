// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Event output: a ring buffer for each CPU. A full ring drops the event, and never makes anyone wait.
#pragma once

#include "kernel.h"

#define BPF_RB_AVAIL_DATA 0

const volatile u64 wake_reader_above = 1 << 20;

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, u32);
    __array(values, struct ring);
} rings SEC(".maps");

// Written only when an event is dropped, so no CPU shares it otherwise.
u64 dropped;

static __always_inline void *own_ring(void)
{
    u32 cpu = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&rings, &cpu);
}

// The reader comes by itself often enough, unless the ring is filling up.
static __always_inline u64 wakeup_for(void *ring, u64 size)
{
    u64 waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    return waiting - wake_reader_above < 2 * size ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

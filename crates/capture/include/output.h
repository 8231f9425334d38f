// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Event output: a buffer for each CPU, so that it takes no shared lock. A full one drops the event, and
// never makes anyone wait. The reader has a timer, and is woken only when much has been written.
//
// `frame` points to 64 bits, and `size` bytes of event follow them.
#pragma once

#include "kernel.h"

#ifdef FALLBACK

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(u32));
} rings SEC(".maps");

// A perf buffer pads what it is given, so the size goes first.
static __always_inline bool output(context_t context, u64 *frame, u64 size)
{
    *frame = size;
    return bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, frame, sizeof(*frame) + size) == 0;
}

#else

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

static __always_inline bool output(context_t context, u64 *frame, u64 size)
{
    u32 cpu = bpf_get_smp_processor_id(), which = COUNT_UNREAD_BYTES;
    void *ring = bpf_map_lookup_elem(&rings, &cpu);
    u64 *unread = bpf_map_lookup_elem(&counts, &which), wake = BPF_RB_NO_WAKEUP;
    // Callers would leave an unused argument unset, which the verifier refuses.
    asm volatile("" : : "r"(context));
    if (!ring || !unread)
        return false;
    *unread += size;
    if (*unread >= common.wake_reader_every) {
        *unread = 0;
        wake = BPF_RB_FORCE_WAKEUP;
    }
    return bpf_ringbuf_output(ring, frame + 1, size, wake) == 0;
}

#endif

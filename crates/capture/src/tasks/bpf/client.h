// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// A task's connection to its client: who is there, and what the kernel has counted and timed of it.
#pragma once

#include "sections.h"

// In a socket's timers, which the kernel numbers from 1.
#define WINDOW_LIMITED 1

static __always_inline void read_peer_address(struct peer *peer, struct sock *socket, u32 family)
{
    const u32 mapped = 0xffff0000, loopback = 127;
    u32 *far = peer->address, near[4] = {0, 0, mapped, MEMBER_AT(socket, __sk_common.skc_rcv_saddr)};
    far[2] = mapped;
    far[3] = MEMBER_AT(socket, __sk_common.skc_daddr);
    if (family == AF_INET6 && bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
        bpf_core_read(far, sizeof(near), &socket->__sk_common.skc_v6_daddr);
        bpf_core_read(near, sizeof(near), &socket->__sk_common.skc_v6_rcv_saddr);
    }
    u32 differs = (far[0] ^ near[0]) | (far[1] ^ near[1]) | (far[2] ^ near[2]) | (far[3] ^ near[3]);
    peer->is_local = !differs || (far[2] == mapped && (u8)far[3] == loopback);
}

// For the current task, which has none yet.
static __noinline int meet_client(struct client *client, u32 descriptor)
{
    struct file *file = file_at(descriptor);
    if (type_of(file) != S_IFSOCK)
        return 0;
    struct socket *holder = BPF_CORE_READ(file, private_data);
    struct sock *socket = BPF_CORE_READ(holder, sk);
    u32 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    *client = (struct client){.socket = (u64)socket, .peer.serial = client->peer.serial + 1};
    client->peer.is_local = family == AF_UNIX;
    if ((family != AF_INET && family != AF_INET6) ||
        BPF_CORE_READ_BITFIELD_PROBED(socket, sk_protocol) != IPPROTO_TCP)
        return 0;
    client->peer.is_tcp = true;
    client->ports = BPF_CORE_READ(socket, __sk_common.skc_portpair);
    read_peer_address(&client->peer, socket, family);
    return 0;
}

// No lock is held, so an acknowledgement may come in between. The bytes sent then stay as they were.
static __noinline int read_tcp(struct client *client)
{
    struct tcp_sock *tcp = (struct tcp_sock *)client->socket;
    struct tcp_reading *reading = &client->tcp;
    if (MEMBER_AT((struct sock *)tcp, __sk_common.skc_portpair) != client->ports)
        return 0;
    u64 acknowledged = MEMBER_AT(tcp, bytes_acked);
    barrier();
    u32 unacknowledged = MEMBER_AT(tcp, write_seq) - MEMBER_AT(tcp, snd_una);
    barrier();
    if (acknowledged == MEMBER_AT(tcp, bytes_acked))
        reading->sent = acknowledged + unacknowledged;
    reading->received = MEMBER_AT(tcp, bytes_received);
    reading->stalled_ticks = MEMBER_AT(tcp, chrono_stat[WINDOW_LIMITED]);
    reading->retransmits = MEMBER_AT(tcp, total_retrans);
    reading->least_us = MEMBER_AT(tcp, rtt_min.s[0].v);
    reading->smoothed_us = MEMBER_AT(tcp, srtt_us) >> 3;
    return 0;
}

static __always_inline void look_at_client(struct client *client)
{
    if (client->peer.is_tcp)
        read_tcp(client);
}

// The waker is current. A program on this host delivers its own packets, and so wakes the server itself.
static __always_inline void note_caller(struct task_state *task)
{
    struct peer *peer = &task->client.peer;
    if (task->account == ACCOUNT_OPEN || !task->client.socket || peer->wakes >= PEER_WAKES)
        return;
    struct task_struct *current = CURRENT_TASK;
    peer->wakes++;
    if ((MEMBER(current, flags) & PF_KTHREAD) || find_task(MEMBER(current, pid)))
        return;
    u64 name[2];
    read_program_name(current, name);
    peer->streak = name[0] == peer->program[0] && name[1] == peer->program[1] ? peer->streak + 1 : 1;
    peer->program[0] = name[0];
    peer->program[1] = name[1];
}

static __always_inline void append_client(struct visit *visit)
{
    struct client *client = &visit->task->client;
    if (client->socket && client->told_wakes != client->peer.wakes + 1u) {
        struct section *section = next_section(visit->scratch);
        __builtin_memcpy(section + 1, &client->peer, sizeof(client->peer));
        keep_section(visit->scratch, section, TAG_PEER, sizeof(client->peer));
    }
    if (client->peer.is_tcp) {
        struct section *section = next_section(visit->scratch);
        *(struct tcp_reading *)(section + 1) = client->tcp;
        keep_section(visit->scratch, section, TAG_TCP, sizeof(client->tcp));
    }
}

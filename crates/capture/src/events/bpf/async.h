// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Linux AIO and io_uring. A submission has in `values` its key, offset and bytes, and in `number` its
// opcode. A reaping has the key.
#pragma once

#include "files.h"

// Older verifiers go through every round of a loop, and through every function at each call.
#ifdef FALLBACK
#define MOST_AT_ONCE 128
#define MOST_VECTORS 16
#else
#define MOST_AT_ONCE 1024
#define MOST_VECTORS 128
#endif
#define AIO_RING_HEADER 32

// Kernels before 6.7 refuse a loop that the compiler enters in its middle, and some see no end to one
// whose bound is no constant. What lies beyond `most` is marked as a gap.
#define FOR_EACH(at, count, most, step)                                                                      \
    do {                                                                                                     \
        u64 at = 0;                                                                                          \
        while (count) {                                                                                      \
            step;                                                                                            \
            at++;                                                                                            \
            barrier_var(at);                                                                                 \
            if (at >= most)                                                                                  \
                break;                                                                                       \
            barrier_var(at);                                                                                 \
            if (at >= count)                                                                                 \
                break;                                                                                       \
        }                                                                                                    \
        if (count > most)                                                                                    \
            count_drop(NULL);                                                                                \
    } while (0)

// These three are fixed by the kernel's interface.
struct user_iocb {
    u64 data;
    u64 key_and_flags;
    u16 opcode;
    u16 priority;
    u32 descriptor;
    u64 buffer;
    u64 bytes;
    u64 offset;
};

struct user_io_event {
    u64 data;
    u64 iocb;
    s64 result;
    s64 second_result;
};

struct user_aio_ring {
    u32 id;
    u32 size;
    u32 head;
};

enum { IOCB_CMD_PREADV = 7, IOCB_CMD_PWRITEV = 8 };
enum { RING_READV = 1, RING_WRITEV = 2, RING_READV_FIXED = 60, RING_WRITEV_FIXED = 61 };

VERIFIED_ONCE u64 vector_bytes(u64 vectors, u64 count)
{
    u64 bytes = 0;
    FOR_EACH(at, count, MOST_VECTORS, *(volatile u64 *)&bytes += user_u64(vectors + 16 * at + 8));
    return bytes;
}

VERIFIED_ONCE int tell_iocb(context_t context, u64 address)
{
    struct thread *thread = current_thread();
    struct user_iocb iocb;
    if (!thread || bpf_probe_read_user(&iocb, sizeof(iocb), (void *)address))
        return 0;
    bool has_vectors = iocb.opcode == IOCB_CMD_PREADV || iocb.opcode == IOCB_CMD_PWRITEV;
    u64 bytes = has_vectors ? vector_bytes(iocb.buffer, iocb.bytes) : iocb.bytes;
    u64 file = identify_file(context, (u64)file_at(iocb.descriptor));
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_SUBMISSION);
    event->file = file;
    event->number = iocb.opcode;
    event->values[0] = address;
    event->values[1] = iocb.offset;
    event->values[2] = bytes;
    tell(context, &framed, thread, 0);
    return 0;
}

VERIFIED_ONCE int tell_reaped(context_t context, u64 address, u32 flags)
{
    struct thread *thread = current_thread();
    struct user_io_event reaped;
    if (!thread || bpf_probe_read_user(&reaped, sizeof(reaped), (void *)address))
        return 0;
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_REAPING);
    event->values[0] = reaped.iocb;
    event->result = reaped.result;
    event->flags = flags;
    tell(context, &framed, thread, 0);
    return 0;
}

VERIFIED_ONCE int tell_iocbs(context_t context, u64 list, u64 count)
{
    FOR_EACH(at, count, MOST_AT_ONCE, tell_iocb(context, user_u64(list + 8 * at)));
    return 0;
}

VERIFIED_ONCE int tell_all_reaped(context_t context, u64 events, u64 count)
{
    FOR_EACH(at, count, MOST_AT_ONCE, tell_reaped(context, events + at * sizeof(struct user_io_event), 0));
    return 0;
}

static __always_inline void watch_aio_ring(struct thread *thread, u64 ring)
{
    thread->aio_context = ring;
    thread->aio_head = user_u32(ring + __builtin_offsetof(struct user_aio_ring, head));
}

// A context is the address of a ring. If its head has moved with no system call, the program has taken
// those completions itself. They stay there until more is submitted.
VERIFIED_ONCE int look_for_reaping(context_t context)
{
    struct thread *thread = current_thread();
    struct user_aio_ring header;
    if (!thread || bpf_probe_read_user(&header, sizeof(header), (void *)thread->aio_context) || !header.size)
        return 0;
    u64 count = (header.head + header.size - thread->aio_head) % header.size;
    u64 events = thread->aio_context + AIO_RING_HEADER;
    FOR_EACH(at, count, MOST_AT_ONCE,
             tell_reaped(context,
                         events + (thread->aio_head + at) % header.size * sizeof(struct user_io_event),
                         FLAG_IN_USER_SPACE));
    thread->aio_head = header.head;
    return 0;
}

// A request's command lies at its start. Until it is issued, its descriptor is in the place of its result's
// flags.
static __always_inline void note_ring_submission(context_t context, struct thread *thread, u64 address)
{
    const u32 fixed_file = 1;
    struct io_kiocb *request = (struct io_kiocb *)address;
    struct io_rw *command = (struct io_rw *)address;
    u8 opcode = BPF_CORE_READ(request, opcode);
    u64 bytes = BPF_CORE_READ(command, len), ids = bpf_get_current_pid_tgid();
    if (opcode == RING_READV || opcode == RING_WRITEV || opcode == RING_READV_FIXED ||
        opcode == RING_WRITEV_FIXED)
        bytes = vector_bytes(BPF_CORE_READ(command, addr), bytes);
    u32 flags = 0;
    bpf_core_read(&flags, sizeof(flags), &request->flags);
    struct file *opened = flags & fixed_file ? NULL : file_at(BPF_CORE_READ(request, cqe.fd));
    u64 file = opened ? identify_file(context, (u64)opened) : 0;
    // An offset of -1 asks for the file's own position.
    s64 offset = BPF_CORE_READ(command, kiocb.ki_pos);
    if (offset == -1 && opened)
        offset = BPF_CORE_READ(opened, f_pos);
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_SUBMISSION);
    event->file = file;
    event->number = opcode;
    event->flags = FLAG_RING;
    event->values[0] = address;
    event->values[1] = offset;
    event->values[2] = bytes;
    tell(context, &framed, thread, 0);
    bpf_map_update_elem(&known, &address, &ids, BPF_ANY);
}

// The request that one of io_uring's own threads is working on, or 0.
static __always_inline u64 request_of_worker(void)
{
    struct task_struct *current = CURRENT_TASK;
    if (!bpf_core_field_exists(current->worker_private) || !bpf_core_type_exists(struct io_worker) ||
        !(MEMBER(current, flags) & PF_IO_WORKER))
        return 0;
    struct io_worker *worker = BPF_CORE_READ(current, worker_private);
    return (u64)BPF_CORE_READ(worker, cur_work) - bpf_core_field_offset(struct io_kiocb, work);
}

// Any task may end it, so the event names the one that submitted it.
static __always_inline void note_ring_completion(context_t context, u64 address)
{
    u64 *ids = bpf_map_lookup_elem(&known, &address);
    if (!ids)
        return;
    struct framed framed;
    struct event *event = begin_event(&framed, NULL, KIND_REAPING);
    event->pid = *ids >> 32;
    event->tid = *ids;
    event->flags = FLAG_RING;
    event->values[0] = address;
    event->result = BPF_CORE_READ((struct io_kiocb *)address, cqe.res);
    tell(context, &framed, NULL, 0);
    bpf_map_delete_elem(&known, &address);
}

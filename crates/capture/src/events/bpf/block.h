// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The block layer: who queues each piece of I/O, where volumes hand it on, and the requests that serve it.
#pragma once

#include "async.h"
#include "requests.h"

static __always_inline struct gendisk *disk_of_bio(struct bio *bio)
{
    struct bio___before_5_12 *older = (void *)bio;
    if (bpf_core_field_exists(older->bi_disk))
        return MEMBER(older, bi_disk);
    struct block_device *device = MEMBER(bio, bi_bdev);
    return MEMBER(device, bd_disk);
}

static __always_inline u64 start_of_partition(struct bio *bio)
{
    struct bio___before_5_12 *older = (void *)bio;
    struct gendisk___before_5_11 *disk = (void *)disk_of_bio(bio);
    if (bpf_core_field_exists(bio->bi_bdev))
        return BPF_CORE_READ(bio, bi_bdev, bd_start_sect);
    if (!bpf_core_field_exists(disk->part_tbl))
        return 0;
    struct disk_part_tbl *table = BPF_CORE_READ(disk, part_tbl);
    struct hd_struct *partition, **all = (void *)table + bpf_core_field_offset(table->part);
    bpf_probe_read_kernel(&partition, sizeof(partition), all + BPF_CORE_READ(older, bi_partno));
    if (bpf_core_field_exists(partition->start_sect))
        return BPF_CORE_READ(partition, start_sect);
    // Linux 5.11 still has the table, but with block devices in it.
    return BPF_CORE_READ((struct block_device *)partition, bd_start_sect);
}

#define HAS_FLAG(flags, flag) ((flags) >> bpf_core_enum_value(enum req_flag_bits, flag) & 1)

// `values` hold its disk, sector and bytes, `number` its operation, and `result` its partition.
static __always_inline void describe_bio(struct event *event, struct bio *bio)
{
    u64 device = number_of(disk_of_bio(bio));
    u32 flags = MEMBER(bio, bi_opf);
    event->values[0] = device;
    event->values[1] = MEMBER(bio, bi_iter.bi_sector);
    event->values[2] = MEMBER(bio, bi_iter.bi_size);
    event->number = flags & REQ_OP_MASK;
    event->flags = (HAS_FLAG(flags, __REQ_META) ? FLAG_METADATA : 0) |
                   (HAS_FLAG(flags, __REQ_FUA) ? FLAG_FORCED : 0) |
                   (HAS_FLAG(flags, __REQ_PREFLUSH) ? FLAG_FLUSHES_FIRST : 0);
    // A kernel with the older form names no partition here.
    if (bpf_core_field_exists(bio->bi_bdev))
        event->result = BPF_CORE_READ(bio, bi_bdev, bd_dev);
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
ON("block_bio_queue", on_bio)
{
    struct thread *thread = current_thread();
    u64 key = thread ? 0 : request_of_worker();
    u64 *submitter = key ? bpf_map_lookup_elem(&known, &key) : NULL;
    if (!thread && !submitter && !is_journal())
        return;
    struct framed framed;
    struct event *event = begin_event(&framed, thread, KIND_BIO);
    describe_bio(event, (struct bio *)block_argument(BLOCK_BIO_QUEUE, args, 0));
    if (thread) {
        event->flags |= thread->call.event.start ? FLAG_IN_CALL : 0;
    } else if (submitter) {
        event->file = key;
        event->pid = *submitter >> 32;
        event->tid = *submitter;
    } else {
        event->flags |= FLAG_JOURNAL;
    }
    tell(CONTEXT(args), &framed, thread, 0);
}

// A volume may hand a bio on from a thread of its own. The last two `values` are where it came from.
ON("block_bio_remap", on_remap)
{
    u64 device = (u32)block_argument(BLOCK_BIO_REMAP, args, 1);
    if (!bpf_map_lookup_elem(&known, &device))
        return;
    struct framed framed;
    struct event *event = begin_event(&framed, NULL, KIND_REMAP);
    struct bio *bio = (struct bio *)block_argument(BLOCK_BIO_REMAP, args, 0);
    describe_bio(event, bio);
    event->values[1] += start_of_partition(bio);
    event->values[3] = device;
    event->values[4] = block_argument(BLOCK_BIO_REMAP, args, 2);
    tell(CONTEXT(args), &framed, NULL, 0);
}

// As a bio, with `start` at its issue.
static __always_inline void tell_request(context_t context, struct flight *ended, int result, u16 flags)
{
    u64 device = ended->device;
    if (!bpf_map_lookup_elem(&known, &device))
        return;
    struct framed framed;
    struct event *event = begin_event(&framed, NULL, KIND_REQUEST);
    event->start = ended->issued;
    event->values[0] = device;
    event->values[1] = ended->sector;
    event->values[2] = ended->bytes;
    event->number = ended->operation;
    event->result = result;
    event->flags = flags;
    tell(context, &framed, NULL, 0);
}

ON("block_rq_issue", on_issue)
{
    struct request *request = (struct request *)block_argument(BLOCK_RQ_ISSUE, args, 0);
    struct flight *place = place_for(request);
    if (!place)
        return;
    if (has_ended_unseen(place, request))
        tell_request(CONTEXT(args), place, 0, FLAG_END_UNSEEN);
    begin_flight(place, request);
}

ON("block_rq_complete", on_completion)
{
    struct flight ended;
    if (end_flight((struct request *)args[0], args[2], &ended))
        tell_request(CONTEXT(args), &ended, args[1], 0);
}

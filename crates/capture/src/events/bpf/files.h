// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Naming the file behind a descriptor. It goes by an id, which is told once.
#pragma once

#include "state.h"

// The event's `number` is the file system's device, and the last parts of the path follow it, innermost
// first.
VERIFIED_ONCE int tell_file(context_t context, u64 address, u64 id)
{
    struct file *file = (struct file *)address;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct scratch *scratch = claim_scratch(NULL);
    if (!scratch)
        return 0;
    struct event *event = begin_event(&scratch->framed, NULL, KIND_FILE);
    event->file = id;
    event->number = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
    u16 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
    event->flags = type == S_IFREG || type == S_IFBLK ? FLAG_HOLDS_DATA : 0;
    for (u32 part = 0; part < PATH_PARTS; part++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        bpf_probe_read_kernel_str(scratch->more + part * NAME_BYTES, NAME_BYTES,
                                  BPF_CORE_READ(dentry, d_name.name));
        event->result = part + 1;
        if (parent == dentry)
            break;
        dentry = parent;
    }
    if (tell(context, &scratch->framed, NULL, PATH_PARTS * NAME_BYTES))
        bpf_map_update_elem(&known, &id, &id, BPF_ANY);
    release_scratch(scratch);
    return 0;
}

// Gives 0 for no file.
VERIFIED_ONCE u64 identify_file(context_t context, u64 address)
{
    struct file *file = (struct file *)address;
    struct dentry *dentry = (struct dentry *)address_of(MEMBER_AT(file, f_path.dentry));
    if (!dentry)
        return 0;
    // The kernel reuses the memory of a name, but then hardly with the same text and parent.
    u64 id = (u64)dentry * 0x9e3779b97f4a7c15 ^ MEMBER_AT(dentry, d_name.hash_len);
    id += address_of(MEMBER_AT(dentry, d_parent)) << 16;
    id |= 1ull << 63 | 1;
    if (!bpf_map_lookup_elem(&known, &id))
        tell_file(context, address, id);
    return id;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Naming the file behind a descriptor. It goes by an id, which is told once.
#pragma once

#include "state.h"

static __always_inline struct file *file_at(u32 descriptor)
{
    struct task_struct *current = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(current, files, fdt);
    struct file *file = NULL;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), &BPF_CORE_READ(table, fd)[descriptor]);
    return file;
}

// The event's `number` is the file system's device, and the last parts of the path follow it, innermost
// first. Gives 0 for no file.
__noinline u64 identify_file(u64 address)
{
    struct file *file = (struct file *)address;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    if (!dentry)
        return 0;
    // The kernel reuses the memory of a name, but then hardly with the same text and parent.
    u64 id = (u64)dentry * 0x9e3779b97f4a7c15 ^ BPF_CORE_READ(dentry, d_name.hash_len);
    id += (u64)BPF_CORE_READ(dentry, d_parent) << 16;
    id |= 1ull << 63 | 1;
    if (bpf_map_lookup_elem(&known, &id))
        return id;
    void *ring = own_ring();
    struct event *event = begin_event(NULL, ring, KIND_FILE, PATH_PARTS * NAME_BYTES);
    if (!event)
        return id;
    event->file = id;
    event->number = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
    u16 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
    event->flags = type == S_IFREG || type == S_IFBLK ? FLAG_HOLDS_DATA : 0;
    char *names = (char *)(event + 1);
    for (u32 part = 0; part < PATH_PARTS; part++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        bpf_probe_read_kernel_str(names + part * NAME_BYTES, NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
        event->result = part + 1;
        if (parent == dentry)
            break;
        dentry = parent;
    }
    end_event(event, ring);
    bpf_map_update_elem(&known, &id, &id, BPF_ANY);
    return id;
}

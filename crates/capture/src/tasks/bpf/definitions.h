// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Files and nested statements. Sleeps carry only an id, and the recorder is told once what it means.
#pragma once

#include "report.h"

// The ids that the recorder was told lately. Two that share a place only get told again.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 8192);
    __type(key, u32);
    __type(value, u64);
} told SEC(".maps");

// Gives the id's place if it has yet to be told.
static __always_inline u64 *untold(u64 id)
{
    u32 index = id >> 51;
    u64 *place = bpf_map_lookup_elem(&told, &index);
    return place && *place != id + controls.definitions_epoch ? place : NULL;
}

static __always_inline void tell(context_t context, struct scratch *scratch, u64 *place, u64 id, u32 reason,
                                 u32 device)
{
    scratch->report =
        (struct report){.end = bpf_ktime_get_ns(), .engine_id = id, .pid = device, .reason = reason};
    if (send_scratch(context, scratch))
        *place = id + controls.definitions_epoch;
}

VERIFIED_ONCE u64 identify_file(context_t context, u64 address)
{
    struct file *file = (struct file *)address;
    struct scratch *scratch = scratch_of(HOOK_SWITCH);
    struct inode *inode = MEMBER_AT(file, f_inode);
    u32 mode = MEMBER_AT(inode, i_mode) & S_IFMT;
    if (!scratch || (mode != S_IFREG && mode != S_IFDIR && mode != S_IFBLK))
        return 0;
    struct super_block *file_system = MEMBER_AT(inode, i_sb);
    u32 device = mode == S_IFBLK ? MEMBER_AT(inode, i_rdev) : MEMBER_AT(file_system, s_dev);
    struct dentry *dentry = MEMBER_AT(file, f_path.dentry);
    u64 id = mix(mix(device, MEMBER_AT(inode, i_ino)), MEMBER_AT(inode, i_generation));
    // Some file systems give a reused inode no new generation.
    id = mix(id, MEMBER_AT(dentry, d_name.hash_len)) | 1;
    u64 *place = untold(id);
    if (!place)
        return id;
    scratch->size = sizeof(struct report);
    for (u32 part = 0; part < PATH_PARTS; part++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        struct section *section = next_section(scratch);
        long size = bpf_probe_read_kernel_str(section + 1, 256, BPF_CORE_READ(dentry, d_name.name));
        if (parent == dentry || size < 1)
            break;
        keep_section(scratch, section, TAG_TEXT, size - 1);
        dentry = parent;
    }
    tell(context, scratch, place, id, REASON_FILE, device);
    return id;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Adding to the report in scratch space.
#pragma once

#include "visit.h"

// The report's size is read back from memory each time, so the verifier sees one state, not many.
static __always_inline struct section *next_section(struct scratch *scratch)
{
    return (struct section *)&scratch->bytes[*(volatile u64 *)&scratch->size & SECTION_START_MASK];
}

static __always_inline void keep_section(struct scratch *scratch, struct section *section, u16 tag, u32 size)
{
    section->tag = tag;
    section->size = size;
    scratch->size += sizeof(*section) + size;
}

static __always_inline bool append_bytes(struct scratch *scratch, u16 tag, u64 address, u32 size)
{
    struct section *section = next_section(scratch);
    if (!read_user(section + 1, size, address))
        return false;
    keep_section(scratch, section, tag, size);
    return true;
}

// Gives the text's size with its NUL, or less than 1 if it cannot be read.
static __always_inline long append_text(struct scratch *scratch, u16 tag, u64 address, u32 capacity)
{
    struct section *section = next_section(scratch);
    long size = bpf_probe_read_user_str(section + 1, capacity, (void *)address);
    if (size > 0)
        keep_section(scratch, section, tag, size - 1);
    return size;
}

static __noinline int append_field(struct visit *visit, u64 index, u64 base)
{
    struct field *field = &visit->plan->fields[at_most(index, FIELDS - 1)];
    u64 address = base + field->address;
    if (!field->size)
        return 0;
    for (u32 hop = 0; hop < HOPS && hop < field->hop_count && address; hop++) {
        address = user_u64(address);
        if (address)
            address += field->hops[hop];
    }
    if (!address)
        return 0;
    if (field->is_text)
        append_text(visit->scratch, index, address, field->size);
    else
        append_bytes(visit->scratch, index, address, field->size);
    return 0;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Running a statement's text through two automata, whose tables the guard has made. Each function is verified
// once, which is what lets their loops cover megabytes.
#pragma once

enum scan_limit {
    PIECE = 256,
    PIECES_IN_BLOCK = 64,
    BLOCKS = 256,
    LONGEST = PIECE * PIECES_IN_BLOCK * BLOCKS,
    LONGEST_SHAPED = PIECE * 256,
    WORD_STATES = 8192,
    SHAPE_STATES = 16,
};

// A scan's progress is one number: a state and these bits, and in its upper half the bytes read.
enum scan_bit {
    SECOND_TABLE = 1 << 13,
    TELL = 1 << 14,
    HOLD = 1 << 15,
    ENDED = 1 << 16,
    UNREADABLE = 1 << 17,
};

// Each entry is the next state, with TELL and HOLD where a rule's word ends. Bytes are taken modulo 128.
struct words {
    u16 next[WORD_STATES * 128];
};

// Each entry has the next state in its upper byte, and in its lower what is hashed, or 0.
struct shapes {
    u16 next[SHAPE_STATES * 256];
};

// New rules are written to the table that is not in use.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 2);
    __type(key, u32);
    __uint(value_size, sizeof(struct words));
} words SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __uint(value_size, sizeof(struct shapes));
} shapes SEC(".maps");

// Before Linux 6.10 the verifier loses the bounds of a sum that the compiler has made an OR.
static __always_inline u64 index_within(u64 index, const u64 size)
{
    barrier_var(index);
    return index % size;
}

// Older verifiers, RHEL 8's among them, let a read of varying size fill only memory that has been written.
#define BUFFER(name, size) u8 name[size] __attribute__((aligned(8))) = {}

// The text ends at a NUL, or after `most` bytes.
__noinline u64 scan_piece(u64 text, u64 most, u64 progress)
{
    BUFFER(bytes, PIECE + 1);
    u32 which = progress / SECOND_TABLE & 1;
    u64 read = progress >> 32;
    struct words *table = bpf_map_lookup_elem(&words, &which);
    long size = bpf_probe_read_user_str(bytes, at_most(most - read, PIECE) + 1, (void *)(text + read));
    if (!table || size < 0)
        return progress | ENDED | UNREADABLE;
    // Older kernels do not count an empty string's NUL.
    u64 count = size ? size - 1 : 0, entry = progress, found = progress;
    for (u64 at = 0; at < PIECE && at < count; at++) {
        entry = table->next[index_within(entry * 128 + bytes[at] % 128, WORD_STATES * 128)];
        found |= entry;
    }
    progress = (read + count) << 32 | (found & (SECOND_TABLE | TELL | HOLD)) | entry % WORD_STATES;
    return count < PIECE ? progress | ENDED : progress;
}

__noinline u64 scan_block(u64 text, u64 most, u64 progress)
{
    for (u32 piece = 0; piece < PIECES_IN_BLOCK && !(progress & ENDED); piece++)
        progress = scan_piece(text, most, progress);
    return progress;
}

// Lacks ENDED if the text is too long.
static __always_inline u64 scan(u64 text, u64 most, u64 progress)
{
    for (u32 block = 0; block < BLOCKS && !(progress & ENDED); block++)
        progress = scan_block(text, most, progress);
    return progress;
}

// A shape is 60 bits of an FNV-1a hash, and then the automaton's state.
__noinline u64 shape_piece(u64 text, u64 count, u64 shape)
{
    BUFFER(bytes, PIECE);
    u32 zero = 0;
    struct shapes *table = bpf_map_lookup_elem(&shapes, &zero);
    // A text that cannot be read gets a shape that nothing has had.
    if (!table || bpf_probe_read_user(bytes, at_most(count, PIECE), (void *)text))
        return bpf_ktime_get_ns() * SHAPE_STATES;
    u64 hash = shape / SHAPE_STATES, state = shape;
    for (u64 at = 0; at < PIECE && at < count; at++) {
        u64 entry = table->next[index_within(state * 256 + bytes[at], SHAPE_STATES * 256)];
        // With a branch here, the verifier would have far more paths to follow.
        u64 is_hashed = ((entry & 0xff) + 0xff) >> 8;
        barrier_var(is_hashed);
        hash = (hash ^ (entry & 0xff)) * (1 + is_hashed * 0x100000001b2);
        state = entry >> 8;
    }
    return hash * SHAPE_STATES + state % SHAPE_STATES;
}

__noinline u64 shape_of(u64 text, u64 length, u64 seed)
{
    u64 shape = seed * SHAPE_STATES;
    for (u64 read = 0; read < LONGEST_SHAPED && read < length; read += PIECE)
        shape = shape_piece(text + read, length - read, shape);
    return shape;
}

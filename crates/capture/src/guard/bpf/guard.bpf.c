// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Looks at each statement that a server takes. One that may match a rule is copied out, and if it may have to
// be changed, its process is sent a signal that it ignores, but that stops it for its debugger.

#include "kernel.h"

#include "scan.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct task_struct___debugged {
    struct task_struct *real_parent;
    struct task_struct *parent;
} __attribute__((preserve_access_index));

enum guard_limit { GATES = 2, FIELDS = 5, FIELD_BYTES = 64, HOPS = 2 };

// Registers go by their position among those that the kernel saves. 0 is none.
struct gate {
    u32 text;
    u32 length;
};

struct field {
    u64 address;
    u16 hops[HOPS];
    u16 hop_count;
    u8 size;
    u8 is_text;
};

struct settings {
    struct gate gates[GATES];
    struct field fields[FIELDS];
    u64 exempt;
    u64 program_inode;
    u32 parent;
    u32 only;
};

struct controls {
    u64 shape_seed;
    u32 start;      // of each scan
    u32 if_unknown; // TELL or HOLD, for a shape that is not known to be harmless
    u32 longest_shaped;
    u32 editor;
    u32 signal;
    u32 unused;
};

enum sighting_flag { IS_BIRTH = 1, IS_HELD = 2 };

// The text follows.
struct sighting {
    u64 at;
    u64 shape;
    u32 pid;
    u32 length;
    u16 gate;
    u16 flags;
    u32 fields_read;
    u8 fields[FIELDS * FIELD_BYTES];
};

struct hold {
    u64 at;
    u64 text;
    u32 length;
    u32 gate;
};

enum tally { TALLY_SEEN, TALLY_TOO_LONG, TALLY_UNREADABLE, TALLY_NO_ROOM, TALLIES };

SETTINGS("settings") struct settings settings = {};
CONTROLS volatile struct controls controls = {};

// Never read: naming a type here gets it generated for Rust.
struct {
    struct sighting sighting;
    enum scan_limit scan_limit;
    enum scan_bit scan_bit;
    enum sighting_flag sighting_flag;
    enum tally tally;
    enum guard_limit guard_limit;
} shared_types;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 32 << 20);
} sightings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, u32);
    __type(value, struct hold);
} holds SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, u64);
    __type(value, u8);
} harmless SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, TALLIES);
    __type(key, u32);
    __type(value, u64);
} tallies SEC(".maps");

static __always_inline int tally(u32 which)
{
    u64 *count = bpf_map_lookup_elem(&tallies, &which);
    if (count)
        __sync_fetch_and_add(count, 1);
    return 0;
}

static __always_inline u64 register_at(u64 *registers, u32 position)
{
    u64 value;
    bpf_probe_read_kernel(&value, sizeof(value), (u64 *)address_of(registers) + position);
    return value;
}

static __always_inline struct task_struct___debugged *current_task(void)
{
    return (void *)bpf_get_current_task();
}

static __always_inline bool is_guarded(u32 pid)
{
    u8 is_exempt = 0;
    struct task_struct___debugged *current = current_task();
    if ((settings.only && pid != settings.only) ||
        (settings.parent && (u32)BPF_CORE_READ(current, real_parent, tgid) != settings.parent))
        return false;
    return !settings.exempt || (!bpf_probe_read_user(&is_exempt, 1, (void *)settings.exempt) && !is_exempt);
}

static __always_inline u32 read_fields(struct sighting *sighting)
{
    u32 read = 0;
    for (u32 at = 0; at < FIELDS && settings.fields[at].size; at++) {
        const volatile struct field *field = &settings.fields[at];
        u64 address = field->address;
        for (u32 hop = 0; hop < HOPS && hop < field->hop_count; hop++)
            address = user_u64(address) + field->hops[hop];
        u64 size = at_most(field->size, FIELD_BYTES);
        u8 *value = sighting->fields + at * FIELD_BYTES;
        long result = field->is_text ? bpf_probe_read_user_str(value, size, (void *)address)
                                     : bpf_probe_read_user(value, size, (void *)address);
        read |= (~(u64)result >> 63) << at;
    }
    return read;
}

// Only a process that the editor has seized is ever sent the signal.
static __always_inline bool stop_for_editor(u32 pid, const struct hold *hold)
{
    struct task_struct___debugged *current = current_task();
    if (!controls.editor || (u32)BPF_CORE_READ(current, parent, tgid) != controls.editor ||
        bpf_map_update_elem(&holds, &pid, hold, BPF_ANY))
        return false;
    if (!bpf_send_signal_thread(controls.signal))
        return true;
    bpf_map_delete_elem(&holds, &pid);
    return false;
}

// A reservation's size must be a constant. Nothing is held, and so nothing changed, that was not told.
static __always_inline int tell(const u32 room, const struct hold *hold, u64 shape, bool is_to_hold)
{
    struct sighting *sighting = bpf_ringbuf_reserve(&sightings, sizeof(*sighting) + room, 0);
    if (!sighting)
        return tally(TALLY_NO_ROOM);
    if (bpf_probe_read_user(sighting + 1, at_most(hold->length, room), (void *)hold->text)) {
        bpf_ringbuf_discard(sighting, 0);
        return tally(TALLY_UNREADABLE);
    }
    u32 pid = bpf_get_current_pid_tgid();
    sighting->at = hold->at;
    sighting->shape = shape;
    sighting->pid = pid;
    sighting->length = hold->length;
    sighting->gate = hold->gate;
    sighting->fields_read = read_fields(sighting);
    sighting->flags = is_to_hold && stop_for_editor(pid, hold) ? IS_HELD : 0;
    bpf_ringbuf_submit(sighting, 0);
    return 0;
}

__noinline int pass_on(u64 text, u32 length, u32 gate, u64 shape, u32 found)
{
    struct hold hold = {.at = bpf_ktime_get_ns(), .text = text, .length = length, .gate = gate};
#define IN_ROOM(room)                                                                                        \
    if (length <= (room))                                                                                    \
    return tell(room, &hold, shape, found & HOLD)
    IN_ROOM(512);
    IN_ROOM(8 << 10);
    IN_ROOM(128 << 10);
    IN_ROOM(1280 << 10);
    return tell(LONGEST, &hold, shape, found & HOLD);
}

static __always_inline int at_gate(u64 *registers, const u32 gate)
{
    if (!is_guarded(bpf_get_current_pid_tgid()))
        return 0;
    tally(TALLY_SEEN);
    u64 text = register_at(registers, settings.gates[gate].text), most = LONGEST + 1, shape = 0;
    if (settings.gates[gate].length)
        most = (u32)register_at(registers, settings.gates[gate].length);
    u64 progress = scan(text, most, controls.start);
    if (!(progress & ENDED) || progress & UNREADABLE)
        return tally(progress & UNREADABLE ? TALLY_UNREADABLE : TALLY_TOO_LONG);
    u32 length = progress >> 32, found = progress & (TELL | HOLD), if_unknown = controls.if_unknown;
    if (if_unknown & ~found) {
        if (length <= controls.longest_shaped)
            shape = shape_of(text, length, controls.shape_seed);
        if (!shape || !bpf_map_lookup_elem(&harmless, &shape))
            found |= if_unknown;
    }
    if (found)
        pass_on(text, length, gate, shape, found);
    // Any other result would make the kernel record the hit.
    return 0;
}

SEC("uprobe")
int at_first_gate(u64 *registers)
{
    return at_gate(registers, 0);
}

SEC("uprobe")
int at_second_gate(u64 *registers)
{
    return at_gate(registers, 1);
}

SEC("raw_tp/sched_process_exec")
int on_exec(u64 *args)
{
    struct task_struct *current = (void *)bpf_get_current_task();
    if (BPF_CORE_READ(current, mm, exe_file, f_inode, i_ino) != settings.program_inode)
        return 0;
    struct sighting birth = {.pid = bpf_get_current_pid_tgid(), .flags = IS_BIRTH};
    bpf_ringbuf_output(&sightings, &birth, sizeof(birth), 0);
    return 0;
}

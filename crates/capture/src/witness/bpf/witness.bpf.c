// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Tells what threads have in their registers at the marks of waits, so that a plan can be checked.

#include "marks.h"
#include "output.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SETTINGS("settings") struct marks settings = {};

struct witness {
    u64 at;
    u64 operands[2];
    u64 thread_pointer;
    u32 thread;
    u32 ends;
};

// Never read: naming a type here gets it generated for Rust.
struct witness shared_type;

static __always_inline void take_mark(u64 *registers, u32 action)
{
    struct {
        u64 frame;
        struct witness witness;
    } framed = {
        .witness = {
            .at = bpf_ktime_get_ns(),
            .operands = {OPERAND(&settings, action, 0, registers), OPERAND(&settings, action, 1, registers)},
            .thread_pointer = thread_pointer(),
            .thread = bpf_get_current_pid_tgid(),
            .ends = action == ACTION_END_WAIT,
        }};
    output(CONTEXT(registers), &framed.frame, sizeof(framed.witness));
}

MARK(on_begin_wait, ACTION_BEGIN_WAIT)
MARK(on_end_wait, ACTION_END_WAIT)

// For timing a trap.
SEC("uprobe")
int on_nothing(void *registers)
{
    return 0;
}

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Everything that the probes and the recorder share. The Rust types are generated from these.
#pragma once

#include "kernel.h"

enum limit {
    PLANS = 4,
    FIELDS = 8,
    COUNTERS = 4,
    WINDOWS = 7,         // enough for every word to need its own
    WINDOW_BYTES = 1024, // of all windows together
    REQUEST_HEAD_BYTES = 128,
    APPLICATION_BYTES = 64,
    HOPS = 2,
    WAIT_SLOTS = 8,
    STATUS_BYTES = 512,
    TEXT_BYTES = 8192,
    REQUEST_BYTES = 8192,
    LONG_BYTES = 12288, // for the whole of a text that was cut
};

struct field {
    u64 address;
    u16 hops[HOPS];
    u16 hop_count;
    u8 size; // 0 for an unused field
    u8 is_text;
};

// A read of user memory costs the same for one word as for many, so neighbours share a window.
struct window {
    u64 address;
    u32 at;   // where its copy goes
    u32 size; // 0 for an unused window
};

// Described member by member in the model's probe.rs.
struct plan {
    u64 wait_pointer;
    u64 own_pid;
    u64 role;
    u64 status_pointer;
    u64 long_text_pointer;
    u64 request_bytes;
    u32 client_wait;
    u32 text_capacity;
    u32 idle_states;
    u32 transaction_states;
    u32 starting_states;
    u32 blind_states;
    u16 status_size;
    u16 version_at;
    u16 pid_at;
    u16 state_at;
    u16 statement_stamp_at;
    u16 call_stamp_at;
    u16 transaction_stamp_at;
    u16 engine_id_at;
    u16 text_at;
    u16 application_at;
    // In the windows' copies.
    u16 counters_at[COUNTERS];
    u16 request_consumed_at;
    u16 request_received_at;
    u16 request_head_at;
    u8 text_message;
    struct window windows[WINDOWS];
    struct field fields[FIELDS];
};

enum account {
    // Since the last call ended or the last sleep between calls. Whether this is a call shows only
    // later: it is idle time if the task goes back to sleep having served no request.
    ACCOUNT_OPEN,
    ACCOUNT_IDLE,
    ACCOUNT_IDLE_IN_TRANSACTION,
    ACCOUNT_CARRIED, // calls that ended and could not be reported
    ACCOUNTS,
};

struct state_sums {
    u64 cpu_ns;
    u64 queued_ns;
    u64 blocked_ns;
};

// A task's time since its last report, but for its labelled waits.
struct sums {
    u32 sequence; // how many reports came before
    u32 samples;  // on-CPU samples outside any wait
    u32 carried_calls;
    u32 waits_used;
    struct state_sums accounts[ACCOUNTS];
};

struct wait_sums {
    u32 wait;
    u32 blocks;
    u64 samples;
    u64 queued_ns;
    u64 blocked_ns;
};

enum special_wait { OTHER_WAITS = 0x7fffffff };

enum run_state {
    RUN_ON_CPU,
    RUN_QUEUED,
    RUN_BLOCKED,
    RUN_DEAD, // its last report did not fit, so the recorder collects the state itself
};

enum task_flag {
    TASK_FOLLOW_CHILDREN = 1,
    TASK_IDENTITY_DUE = 2,
};

struct task_state {
    u32 version; // odd while a hook is changing the state
    u8 run_state;
    u8 account; // for the present sleep, if it has no slot
    u8 slot;    // in waits, for the present time off the CPU; WAIT_SLOTS for none
    u8 flags;
    u64 since;         // the sums hold everything before this
    u64 woken_at;      // the one member that the waker writes
    u64 arrived_at;    // when it got a CPU, if its wake-up was not seen
    u64 kernel_cpu_ns; // the scheduler's own totals when the task last left a CPU
    u64 kernel_queued_ns;
    s64 cpu_owed_ns; // how far the CPU time charged is behind the scheduler's total
    u64 call_start;
    u64 wait_word; // the plan's two pointers, once they are known to be the task's own
    u64 status;
    u64 call_stamp;      // as of the last call's end
    u64 ended_stamp;     // the statement stamp as of the last call's end
    u64 announced_stamp; // the statement whose text the recorder has
    u64 birth;           // tells tasks with the same pid apart
    u32 own_pid;
    u32 role;
    u64 plan;
    struct sums sums;
    struct wait_sums waits[WAIT_SLOTS];
};

enum reason {
    REASON_PROGRESS, // the call goes on
    REASON_CALL_END,
    REASON_IDLE, // the waits were made between calls
    REASON_EXIT,
};

enum activity {
    ACTIVITY_UNKNOWN, // the status block could not be read just now
    ACTIVITY_NO_STATUS,
    ACTIVITY_BLIND,
    ACTIVITY_IN_CALL,
    ACTIVITY_IDLE,
    ACTIVITY_IDLE_IN_TRANSACTION,
};

// Followed by state_sums for its accounts, then its wait_sums, then sections.
struct report {
    u64 end;
    u64 birth;
    u64 call_start;
    u64 engine_id;
    u64 counters[COUNTERS];
    u32 pid;
    u32 sequence;
    u32 carried_calls;
    u32 samples;
    u16 request_received;
    u8 accounts;
    u8 waits;
    u8 reason;
    u8 activity;
    u8 plan;
    u8 contents;
};

enum content {
    HAS_COUNTERS = 1,
    HAS_IDENTITY = 2,
    HAS_STATEMENT = 4,
    HAS_TEXT_IN_REQUEST = 8,
};

// Lower tags are indexes of fields.
enum tag { TAG_TEXT = 100, TAG_LONG_TEXT, TAG_REQUEST, TAG_APPLICATION };

struct section {
    u16 tag;
    u16 size;
};

enum loss { LOSS_WAIT_TABLE, LOSS_TASK_TABLE, LOSS_MISSED, LOSS_UNREADABLE, LOSSES };

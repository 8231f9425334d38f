// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Everything that the probes and the recorder share. The Rust types are generated from these.
#pragma once

#include "kernel.h"

enum limit {
    PLANS = 4,
    USAGE_FIELDS = 3,
    FIELDS = 11, // the usage fields, then the identity fields
    HOPS = 2,
    WAIT_SLOTS = 8,
    STATUS_BYTES = 512,
    TEXT_BYTES = 8192,
    LONG_BYTES = 15360, // for a statement's whole text, or a request
};

struct field {
    u64 address; // or an offset, if in_status
    u16 hops[HOPS];
    u8 hop_count;
    u8 size; // 0 for an unused field
    u8 in_status;
    u8 is_text;
};

// Described member by member in the model's probe.rs.
struct plan {
    u64 wait_pointer;
    u64 own_pid;
    u64 role;
    u64 status_pointer;
    u64 long_text_pointer;
    u64 request_bytes;
    u64 request_consumed;
    u64 request_received;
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
    u16 engine_id_at;
    u16 text_at;
    struct field fields[FIELDS];
};

enum account {
    // Since the last call ended or the last sleep between calls. Whether this is a call shows only
    // later: it is idle time if the task goes back to sleep having served no request.
    ACCOUNT_OPEN,
    ACCOUNT_CARRIED, // calls that ended and could not be reported
    ACCOUNT_IDLE,
    ACCOUNT_IDLE_IN_TRANSACTION,
    ACCOUNTS,
};

struct state_sums {
    u64 cpu_ns;
    u64 queued_ns;
    u64 blocked_ns;
};

// A task's time since its last report, but for its labelled waits.
struct sums {
    struct state_sums accounts[ACCOUNTS];
    u32 samples; // on-CPU samples outside any wait
    u32 carried_calls;
    u32 waits_used;
    u32 sequence; // how many reports came before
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

// Followed by sums.waits_used wait_sums, and then by sections.
struct report {
    u64 end;
    u64 birth;
    u64 call_start;
    u64 statement_stamp; // 0 if the call has no statement
    u64 engine_id;
    u32 pid;
    u32 request_received;
    u32 size;
    u8 reason;
    u8 activity;
    u8 plan;
    u8 has_identity;
    struct sums sums;
};

// Lower tags are indexes of fields.
enum tag { TAG_TEXT = 100, TAG_LONG_TEXT, TAG_REQUEST };

struct section {
    u16 tag;
    u16 size;
};

enum loss { LOSS_WAIT_TABLE, LOSS_TASK_TABLE, LOSS_MISSED, LOSS_UNREADABLE, LOSSES };

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Everything that the probes and the recorder share. The Rust types are generated from these.
#pragma once

#include "mark_records.h"

enum limit {
    PLANS = 4,
    FIELDS = 8,
    COUNTERS = 4,
    WINDOWS = 7,         // enough for every word to need its own
    WINDOW_BYTES = 1024, // of all windows together
    REQUEST_HEAD_BYTES = 128,
    APPLICATION_BYTES = 64,
    REPLY_TAIL_BYTES = 48,
    PEER_WAKES = 16, // in which a client's program is looked for
    HOPS = 2,
    WAIT_SLOTS = 8,
    SLEEPS = 8,
    TICKS = 4,
    SAMPLES_A_SECOND = 99, // not round, so that it keeps step with no timer of the server's
    SYSCALLS = 512,
    PATH_PARTS = 4,
    NEST_LEVELS = 4,
    NEST_TEXT_BYTES = 4000,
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
    u64 reply_pointer;
    u64 reply_length;
    u64 client_descriptor;
    u64 nest_top;
    u64 nest_function;
    u64 cursor_pointer;
    u64 lock_stamp_pointer;
    u64 lock_stamp_at;
    u32 cursor_text_at;
    u32 lock_class;
    u32 lock_word;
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
    struct marks marks;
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
    u16 waits_used;
    u16 sleeps_used;
    struct state_sums accounts[ACCOUNTS];
};

struct wait_sums {
    u32 wait;
    u32 blocks;
    u64 samples; // or with marks, the waits that never slept
    u64 cpu_ns;  // only with marks
    u64 queued_ns;
    u64 blocked_ns;
};

enum special_wait { OTHER_WAITS = 0x7fffffff };

enum place {
    PLACE_UNKNOWN,
    PLACE_DESCRIPTOR, // a system call on the file that its first argument names
    PLACE_TIMER,
    PLACE_POLL,
    PLACE_SELECT, // becomes one of those two: with no descriptors, it is a timer
    PLACE_FAULT,
    PLACE_RECLAIM,
    PLACE_STOPPED,
    PLACE_REAP, // awaiting asynchronous I/O
    // These are no sleeps, and have no waker.
    PLACE_WAIT,
    PLACE_SAMPLE,
    PLACE_RECLAIM_SAMPLE,
};

enum file_operation { FILE_NONE, FILE_READ, FILE_WRITE, FILE_FLUSH, FILE_RECEIVE };

enum waker {
    WAKER_UNSEEN,
    WAKER_INTERRUPT,
    WAKER_TASK,    // who is its pid
    WAKER_PROGRAM, // detail is its name
    WAKER_KERNEL,  // the same
    WAKER_DEVICE,  // who is its number, and detail is when the request was made and issued
    WAKER_SWAP,    // the same
};

struct wake {
    u64 at;
    u32 waker;
    u32 who;
    u64 detail[2];
};

// It explains blocked time that the sums hold.
struct sleep {
    u64 start;
    u64 file; // ids, or 0
    u64 nest;
    u32 wait;
    u16 place;
    u16 resumes; // the wait that the sleep before it began
    struct wake wake;
};

enum run_state {
    RUN_ON_CPU,
    RUN_QUEUED,
    RUN_BLOCKED,
    RUN_DEAD, // its last report did not fit, so the recorder collects the state itself
};

enum task_flag {
    TASK_FOLLOW_CHILDREN = 1,
    TASK_IDENTITY_DUE = 2,
    TASK_LOCK_WAIT_TOLD = 4, // by its latest report
};

// What a report of a marked task says besides.
struct marked_news {
    u64 handle;
    u32 statement;
    u32 idle_wait; // that of the time in its idle accounts
    u32 idle_waits;
    u32 command;
};

struct marked_state {
    struct standing standing;
    u64 statement; // stamps: as last seen in this call, and as the recorder has it
    u64 announced;
    u64 source;
    u64 parses;
    u32 idle_waits; // since its last report
    u16 slot;       // in waits, for its time on the CPU
    u16 in_transaction;
};

// Since the connection began.
struct tcp_reading {
    u64 received;
    u64 sent;
    u32 stalled_ticks;
    u32 retransmits;
    u32 least_us;
    u32 smoothed_us;
};

struct peer {
    u32 address[4]; // of IPv6, or of IPv4 mapped to that
    u64 program[2]; // the waker writes this and the next two
    u8 wakes;
    u8 streak; // of the latest wakes, those by that program
    u8 is_tcp;
    u8 is_local;
    u32 serial; // grows with each connection; only the first can be older than the probes, and has 1
};

struct client {
    u64 socket; // or 0
    u64 reply;
    u32 ports;      // they tell whether the socket's memory is still this connection's
    u32 told_wakes; // plus one, as the recorder has the peer
    struct peer peer;
    struct tcp_reading tcp;
};

struct task_state {
    u32 version; // odd while a hook is changing the state
    u8 run_state;
    u8 account; // for the present sleep, if it has no slot
    u8 slot;    // in waits, for the present time off the CPU; WAIT_SLOTS for none
    u8 flags;
    u64 since;         // the sums hold everything before this
    u64 woken_at;      // the waker writes this, `throttled` and `sleep.wake`, and nothing else
    u64 arrived_at;    // when it got a CPU, if its wake-up was not seen
    u64 kernel_cpu_ns; // the scheduler's own totals when the task last left a CPU
    u64 kernel_queued_ns;
    s64 cpu_owed_ns;   // how far the CPU time charged is behind the scheduler's total
    u64 cpu_excess_ns; // how far it was ahead when the task last left a CPU
    s64 cpu_lost_ns;   // its CPU's total of lost time, as far as that is dealt with
    u64 call_start;
    u64 wait_word; // the plan's two pointers, once they are known to be the task's own
    u64 status;
    u64 call_stamp;      // as of the last call's end
    u64 ended_stamp;     // the statement stamp as of the last call's end
    u64 announced_stamp; // the statement whose text the recorder has
    u64 idle_version;    // the status block's, plus one, if that showed no transaction at the last call's end
    u64 told_application; // a hash of the name that the recorder has
    u64 birth;            // tells tasks with the same pid apart
    u32 own_pid;
    u32 role;
    u32 plan;
    u16 throttled; // by a CPU quota, when it last became runnable
    u8 sleep_open; // `sleep` describes the present one
    u8 sleep_is_sampled;
    struct sums sums;
    u64 file_system; // of the present sleep's file
    u64 wait_mark;   // the same for the sleeps of one wait, or 0 where they cannot be told
    struct sleep sleep;
    struct client client;
    struct marked_state marked;
    struct wait_sums waits[WAIT_SLOTS];
    struct sleep sleeps[SLEEPS];
};

struct program_name {
    u64 words[2]; // zeros for a traced task
};

// Queue time of traced tasks since the probes began.
struct queue_totals {
    u64 contended_ns;
    u64 waking_ns; // the CPU was idle
    u64 throttled_ns;
    u64 taken_ns; // on the CPU, and not counted as running by the scheduler
    u64 throttled_pid;
};

enum reason {
    REASON_PROGRESS, // the call goes on
    REASON_CALL_END,
    REASON_IDLE, // the waits were made between calls
    REASON_EXIT,
    // Definitions of the id in engine_id. Their sections are names or texts, innermost first.
    REASON_FILE, // pid is the file system's device
    REASON_NEST,
    REASON_PARSE, // its section is the text of a hard parse
};

enum activity {
    ACTIVITY_UNKNOWN, // the status block could not be read just now
    ACTIVITY_NO_STATUS,
    ACTIVITY_BLIND,
    ACTIVITY_IN_CALL,
    ACTIVITY_IDLE,
    ACTIVITY_IDLE_IN_TRANSACTION,
};

// Followed by state_sums for its accounts, then its wait_sums, sleeps and sections.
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
    u8 lists; // the number of waits, plus 16 for each sleep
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
    ENTERS_LOCK_WAIT = 16,
    LEAVES_STATEMENT = 32,
};

// Lower tags are indexes of fields.
enum tag {
    TAG_TEXT = 100,
    TAG_LONG_TEXT,
    TAG_REQUEST,
    TAG_APPLICATION,
    TAG_MARKED,
    TAG_PEER,
    TAG_TCP,
    TAG_REPLY
};

struct section {
    u16 tag;
    u16 size;
};

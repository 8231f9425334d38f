// A stand-in for the `oracle` program: the symbols, registers, memory and processes that a tracer meets, and
// no database. rig/oracle starts it and speaks its protocol.
#pragma once
#define _GNU_SOURCE
#include <linux/aio_abi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layout.h"

#define MOST_SESSIONS 1024
#define MOST_PROCESSES 1024
#define MOST_DEPTH 64
#define BLOCK_BYTES 8192
#define MOST_BLOCKS 128
// The rig opens these, so that they may be devices that only root can open.
#define DATA_FILE 256
#define LOG_FILE 257

#define UNUSED __attribute__((unused))

typedef uint64_t u64;
typedef uint32_t u32;

// A statement in the library cache. In 19c its text follows.
struct handle {
    u64 hash;
    struct handle *next;
};

// What follows the fixed SGA.
struct sga {
    char events[(EVENTS + 1) * EVENT_BYTES];
    _Alignas(64) char sessions[MOST_SESSIONS][SESSION_BYTES];
    char processes[MOST_PROCESSES][PROCESS_BYTES];
    atomic_bool awaits_log[MOST_PROCESSES];
    atomic_uint process_count;
    int semaphores, log_writer;
    atomic_flag library_latch;
    struct handle *handles;
    size_t library_used;
    _Alignas(64) char library[8 << 20];
};

#define FIXED_SGA_BYTES 0x10000
#define sga ((struct sga *)((uintptr_t)SGA_BASE + FIXED_SGA_BYTES))

struct wait {
    u64 event, parameters[3], began;
    u32 object;
};

struct counts {
    u64 cpu, time, disk, consistent, current, misses;
};

struct call {
    struct counts before;
    struct handle *statement;
};

// What kcbgtcr and kcbgcur are given.
struct block_address {
    u32 tablespace, rdba, data_object, object;
};

// A process, or in threaded mode a thread.
struct task {
    // Its row of X$KSUPR, and its semaphore.
    int number;
    char *session;
    u32 sid, serial;
    struct handle *statement;
    struct wait waits[MOST_DEPTH], client_wait;
    struct call calls[MOST_DEPTH];
    int wait_depth, call_depth;
    struct counts counts;
    struct block_address block;
    char *buffer;
    void *work_area;
    aio_context_t aio;
    FILE *trace;
    bool is_traced, is_hurried;
    u64 epoch;
    // Which statements its trace has introduced, by their place in the library.
    bool introduced[sizeof sga->library / 512];
};

// main.c
long must(long result, const char *what);
const char *setting(const char *name);
int thread_id(void);
u64 now(void);
u64 cpu_time(void);

// probed.c
void publish_session(struct task *task);
void announce_begin(struct task *task, const struct wait *wait);
void announce_end(struct task *task, const struct wait *wait, u64 ended);
void announce_hard_parse(const char *text, FILE *trace);
void announce_get(struct task *task, bool is_current);
void announce_miss(struct task *task, u32 blocks);
void announce_verified(struct task *task, u32 blocks);

// events.c
void fill_event_table(void);
u64 event_number(const char *name);
const char *event_name(u64 number);

// sga.c
int create_sga(void);
void attach_sga(int segment);
struct task *new_task(const char *name);
void free_task(struct task *task);
void set_field(struct task *task, size_t offset, u64 value, size_t bytes);
void log_on(struct task *task, u32 sid, u32 serial, const char *user);
void set_statement(struct task *task, struct handle *statement);
struct handle *find_statement(struct task *task, u64 hash, const char *text);

// waits.c
struct wait wait_named(const char *name, u64 p1, u64 p2, u64 p3);
void begin_wait(struct task *task, struct wait wait);
void end_wait(struct task *task);
void post(int number);
bool await_post(struct task *task, u64 microseconds);
void make_wait(struct task *task, struct wait wait, u64 microseconds);
void write_log(struct task *task);

// trace.c
void open_trace(struct task *task);
void trace_session(struct task *task);
void trace_statement(struct task *task, u64 command, const char *text);
void trace_wait(struct task *task, const struct wait *wait, u64 ended);
void trace_call(struct task *task, const char *phase, const struct counts *before, u64 rows);
void trace_commit(struct task *task);

// foreground.c
void serve(int client);

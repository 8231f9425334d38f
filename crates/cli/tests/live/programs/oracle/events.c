// The table of wait events.
#include "oracle.h"

// Those whose numbers in 19.23 are published. Their numbers in 12.1, and all others, are invented.
static const struct {
    const char *name;
    int in_19, in_12;
} NUMBERED[] = {
    {"null event", 0, 0},
    {"log file parallel write", 161, 137},
    {"log file sync", 172, 148},
    {"db file sequential read", 179, 153},
    {"db file scattered read", 180, 154},
    {"direct path read", 246, 213},
    {"SQL*Net message to client", 441, 384},
    {"SQL*Net message from client", 445, 388},
};

// clang-format off
static const char *const NAMED[] = {
    "AQPC idle", "ASM background timer", "asynch descriptor resize", "Backup: MML write backup piece",
    "buffer busy waits", "cell multiblock physical read", "cell single block physical read",
    "cell smart table scan", "class slave wait", "control file parallel write",
    "control file sequential read", "cursor: mutex S", "cursor: mutex X", "cursor: pin S",
    "cursor: pin S wait on X", "Data file init write", "Data Guard: Gap Manager", "Data Guard: Timer",
    "db file async I/O submit", "db file parallel read", "db file parallel write", "db file single write",
    "DFS lock handle", "DIAG idle wait", "direct path read temp", "direct path sync", "direct path write",
    "direct path write temp", "Disk file operations I/O", "dispatcher timer", "EMON slave idle wait",
    "enq: HW - contention", "enq: KO - fast object checkpoint", "enq: RO - fast object reuse",
    "enq: SQ - contention", "enq: TM - contention", "enq: TX - allocate ITL entry",
    "enq: TX - index contention", "enq: TX - row lock contention", "enq: UL - contention",
    "flashback log file sync", "free buffer waits", "gc buffer busy acquire", "gc buffer busy release",
    "gc cr block 2-way", "gc cr block 3-way", "gc cr grant 2-way", "gc cr multi block request",
    "gc current block 2-way", "gc current block 3-way", "gc current block busy", "gcs remote message",
    "ges remote message", "heartbeat redo informer", "jobq slave wait", "latch free",
    "latch: cache buffers chains", "latch: shared pool", "LGWR worker group idle", "library cache load lock",
    "library cache lock", "library cache pin", "library cache: mutex X", "local write wait",
    "Log archive I/O", "log buffer space", "log file sequential read", "log file switch (archiving needed)",
    "log file switch (checkpoint incomplete)", "log file switch (private strand flush incomplete)",
    "log file switch completion", "lreg timer", "OFS idle", "PGA memory operation", "pipe get",
    "PL/SQL lock timer", "pman timer", "pmon timer", "PX Deq Credit: need buffer", "PX Deq Credit: send blkd",
    "PX Deq: Execute Reply", "PX Deq: Execution Msg", "PX Deq: Parse Reply", "PX Deq: Table Q Normal",
    "PX Idle Wait", "rdbms ipc message", "rdbms ipc reply", "read by other session", "reliable message",
    "resmgr:cpu quantum", "resmgr:pq queued", "RMAN backup & recovery I/O", "row cache lock",
    "row cache mutex", "shared server idle wait", "single-task message", "smon timer",
    "Space Manager: slave idle wait", "SQL*Net break/reset to client", "SQL*Net message from dblink",
    "SQL*Net message to dblink", "SQL*Net more data from client", "SQL*Net more data from dblink",
    "SQL*Net more data to client", "SQL*Net vector data to client", "SQL*Net vector message from client",
    "Streams AQ: enqueue blocked on low memory", "Streams AQ: qmn coordinator idle wait",
    "Streams AQ: qmn slave idle wait", "Streams AQ: waiting for messages in the queue",
    "Streams AQ: waiting for time management or cleanup tasks", "switch logfile command",
    "undo segment extension", "virtual circuit next request", "VKRM Idle", "VKTM Logical Idle Wait",
    "wait for unread message on broadcast channel", "watchdog main loop", "write complete waits",
};

#define TEN(start) start "0", start "1", start "2", start "3", start "4", start "5", start "6", start "7", \
    start "8", start "9"
#define HUNDRED(start) TEN(start "0"), TEN(start "1"), TEN(start "2"), TEN(start "3"), TEN(start "4"), \
    TEN(start "5"), TEN(start "6"), TEN(start "7"), TEN(start "8"), TEN(start "9")
#define FIVE_HUNDRED(start) HUNDRED(start "0"), HUNDRED(start "1"), HUNDRED(start "2"), HUNDRED(start "3"), \
    HUNDRED(start "4")
static const char *const SPARE[] = {
    FIVE_HUNDRED("spare event 1"), FIVE_HUNDRED("spare event 2"), FIVE_HUNDRED("spare event 3"),
    FIVE_HUNDRED("spare event 4"),
};
// clang-format on

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char **entry(u64 number)
{
    return (const char **)(sga->events + number * EVENT_BYTES);
}

void fill_event_table(void)
{
    for (size_t at = 0; at < COUNT(NUMBERED); at++)
        *entry(LAYOUT == 19 ? NUMBERED[at].in_19 : NUMBERED[at].in_12) = NUMBERED[at].name;
    size_t named = 0, spare = 0;
    for (u64 number = 0; number < EVENTS; number++) {
        const char **fields = entry(number);
        if (!fields[0] && named < COUNT(NAMED) && number % (LAYOUT == 19 ? 4 : 3) == 1) {
            fields[0] = NAMED[LAYOUT == 19 ? named : COUNT(NAMED) - 1 - named];
            named++;
        } else if (!fields[0]) {
            fields[0] = SPARE[spare++];
        }
        // What else an entry holds is not published. Other texts are likely, and mislead a wrong stride.
        fields[1] = "p1";
        fields[2] = "p2";
        fields[3] = "p3";
        fields[4] = (const char *)(number * 2654435761 % UINT32_MAX);
    }
}

const char *event_name(u64 number)
{
    return *entry(number);
}

u64 event_number(const char *name)
{
    for (u64 number = 0; number < EVENTS; number++)
        if (!strcmp(event_name(number), name))
            return number;
    fprintf(stderr, "no wait event is named '%s'. Add it to events.c\n", name);
    _exit(1);
}

// Shared memory: its fixed variables, and the rows of processes, sessions and statements.
#include "oracle.h"

#include <ctype.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>

static void *fixed(uintptr_t offset)
{
    return (void *)((uintptr_t)SGA_BASE + offset);
}

void attach_sga(int segment)
{
    must((long)shmat(segment, fixed(0), 0), "shmat");
}

int create_sga(void)
{
    int segment = must(shmget(IPC_PRIVATE, FIXED_SGA_BYTES + sizeof *sga, 0600), "shmget");
    long attached = (long)shmat(segment, fixed(0), 0);
    // Linux lets others attach until the last one has left, and so nothing is left behind.
    shmctl(segment, IPC_RMID, NULL);
    must(attached, "shmat");
    fill_event_table();
    *(char **)fixed(KSLEDT_AT) = sga->events;
#ifdef KSLEDT_SIZE_AT
    *(u32 *)fixed(KSLEDT_SIZE_AT) = EVENTS;
#endif
    snprintf(fixed(KSPSSIDST_AT), 64, "%s", setting("ORACLE_SID"));
    sga->semaphores = must(semget(IPC_PRIVATE, MOST_PROCESSES, 0600), "semget");
    return segment;
}

// `name` is that of a background process, or NULL.
struct task *new_task(const char *name)
{
    char comm[128];
    if (name)
        snprintf(comm, sizeof comm, "ora_%s_%s", name, setting("ORACLE_SID"));
    else
        snprintf(comm, sizeof comm, "oracle_%d_%s", thread_id(), setting("ORACLE_SID"));
    for (char *letter = comm; *letter; letter++)
        *letter = tolower(*letter);
    prctl(PR_SET_NAME, comm);
    prctl(PR_SET_TIMERSLACK, 1);

    struct task *task = calloc(1, sizeof *task);
    task->number = sga->process_count++;
    must(task->number < MOST_PROCESSES ? 0 : -1, "too many processes");
    task->buffer = aligned_alloc(4096, MOST_BLOCKS * BLOCK_BYTES);
    char *row = sga->processes[task->number];
    snprintf(row + KSUPRPID, 24, "%d", getpid());
    for (int at = 0; name && name[at]; at++)
        row[KSUPRPNM + at] = toupper(name[at]);
    return task;
}

void free_task(struct task *task)
{
    memset(sga->processes[task->number], 0, PROCESS_BYTES);
    free(task->buffer);
    free(task);
}

void set_field(struct task *task, size_t offset, u64 value, size_t bytes)
{
    memcpy(task->session + offset, &value, bytes);
}

// Also moves a process from one session to another.
void log_on(struct task *task, u32 sid, u32 serial, const char *user)
{
    must(sid < MOST_SESSIONS ? 0 : -1, "too high a SID");
    char *process = sga->processes[task->number];
    task->session = sga->sessions[sid];
    task->sid = sid;
    task->serial = serial;
    memset(task->session, 0, SESSION_BYTES);
    set_field(task, KSUSENUM, sid, ID_BYTES);
    set_field(task, KSUSESER, serial, ID_BYTES);
    set_field(task, KSUSEPRO, (u64)process, 8);
    set_field(task, KSUSEOBJ, -1, 4);
    snprintf(task->session + KSUUDNAM, NAME_BYTES, "%s", user);
    snprintf(task->session + KSUUDLNA, NAME_BYTES, "%s", user);
    memcpy(process + KSUPRSES, &task->session, 8);
    set_statement(task, NULL);
    publish_session(task);
}

void set_statement(struct task *task, struct handle *statement)
{
    u64 hash = statement ? statement->hash : 0;
    task->statement = statement;
    set_field(task, KSUSESQL, (u64)statement, 8);
    // The sql_id's high word lies before the hash value.
    set_field(task, KSUSESQH - 4, hash << 32 | hash >> 32, 8);
}

static struct handle *new_handle(u64 hash, const char *text)
{
    size_t bytes = (0x1c0 + strlen(text) + 512) / 512 * 512;
    must(sga->library_used + bytes <= sizeof sga->library ? 0 : -1, "the library cache is full");
    struct handle *handle = (struct handle *)(sga->library + sga->library_used);
    sga->library_used += bytes;
    *handle = (struct handle){hash, sga->handles};
#ifdef TEXT_IN_HANDLE
    strcpy((char *)handle + TEXT_IN_HANDLE, text);
#endif
    return sga->handles = handle;
}

// Makes it the session's, with a hard parse if the instance has not seen it.
struct handle *find_statement(struct task *task, u64 hash, const char *text)
{
    while (atomic_flag_test_and_set(&sga->library_latch))
        usleep(10);
    struct handle *handle = sga->handles;
    while (handle && handle->hash != hash)
        handle = handle->next;
    bool is_new = !handle;
    if (is_new)
        handle = new_handle(hash, text);
    atomic_flag_clear(&sga->library_latch);
    set_statement(task, handle);
    if (is_new) {
        task->counts.misses++;
        announce_hard_parse(text, NULL);
    }
    return handle;
}

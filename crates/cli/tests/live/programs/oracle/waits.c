// The wait interface, and the system calls that waits are made of.
#include "oracle.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <time.h>

#define LOG_WRITE_BYTES 4096
#define WORK_AREA_BYTES (2 << 20)
// A sleep ends about this many microseconds late, so the last of a wait is spun.
#define LATENESS 80

struct wait wait_named(const char *name, u64 p1, u64 p2, u64 p3)
{
    return (struct wait){.event = event_number(name), .parameters = {p1, p2, p3}, .object = -1};
}

static void show_wait(struct task *task, const struct wait *wait)
{
    set_field(task, KSUSEOPC, wait->event, 2);
    memcpy(task->session + KSUSEP1, wait->parameters, sizeof wait->parameters);
    set_field(task, KSUSEOBJ, wait->object, 4);
    set_field(task, KSUSETIM, 0, 4);
}

void begin_wait(struct task *task, struct wait wait)
{
    must(task->wait_depth < MOST_DEPTH ? 0 : -1, "waits are nested too deeply");
    show_wait(task, &wait);
    wait.began = now();
    task->waits[task->wait_depth++] = wait;
    announce_begin(task, &wait);
}

void end_wait(struct task *task)
{
    const struct wait *wait = &task->waits[--task->wait_depth];
    u64 ended = now();
    set_field(task, KSUSETIM, ended - wait->began, 4);
    announce_end(task, wait, ended);
    trace_wait(task, wait, ended);
    if (task->wait_depth)
        show_wait(task, wait - 1);
}

static struct timespec span(u64 microseconds)
{
    return (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
}

// The semaphores go when the instance does, and then so does every process.
static bool semaphore_did(int result)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        _exit(0);
    return result == 0;
}

void post(int number)
{
    // The C library's semop would call semtimedop.
    semaphore_did(syscall(SYS_semop, sga->semaphores, &(struct sembuf){number, 1, 0}, 1));
}

bool await_post(struct task *task, u64 microseconds)
{
    struct timespec timeout = span(microseconds);
    return semaphore_did(semtimedop(sga->semaphores, &(struct sembuf){task->number, -1, 0}, 1, &timeout));
}

static void submit(struct task *task, int opcode, int file, size_t bytes, off_t offset)
{
    if (!task->aio)
        must(syscall(SYS_io_setup, 8, &task->aio), "io_setup");
    struct iocb request = {.aio_lio_opcode = opcode,
                           .aio_fildes = file,
                           .aio_buf = (u64)task->buffer,
                           .aio_nbytes = bytes,
                           .aio_offset = offset};
    must(syscall(SYS_io_submit, task->aio, 1, &(struct iocb *){&request}), "io_submit");
}

static void reap(struct task *task)
{
    struct io_event done;
    while (syscall(SYS_io_getevents, task->aio, 1, 1, &done, &(struct timespec){600, 0}) < 1)
        must(errno == EINTR ? 0 : -1, "io_getevents");
    errno = -done.res;
    must(done.res, "asynchronous I/O");
}

// A block past the end of the data file wraps around.
static off_t offset_of(u64 block, size_t bytes)
{
    static _Atomic off_t size;
    if (!size)
        size = must(lseek(DATA_FILE, 0, SEEK_END), "lseek");
    must(size >= (off_t)bytes ? 0 : -1, "the data file is too small");
    return block % ((size - bytes) / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

static void grow_work_area(struct task *task)
{
    if (task->work_area)
        munmap(task->work_area, WORK_AREA_BYTES);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    task->work_area = mmap(NULL, WORK_AREA_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    must((long)task->work_area, "mmap");
}

static void await_log_writer(struct task *task)
{
    sga->awaits_log[task->number] = true;
    post(sga->log_writer);
    while (!await_post(task, 100000))
        ;
}

// It does what the event stands for, and then lasts until it has taken `microseconds`.
void make_wait(struct task *task, struct wait wait, u64 microseconds)
{
    const char *name = event_name(wait.event);
    bool is_direct = !strcmp(name, "direct path read");
    bool is_cached = !strcmp(name, "db file sequential read") || !strcmp(name, "db file scattered read");
    u64 blocks = wait.parameters[2] < 1 ? 1 : wait.parameters[2];
    size_t bytes = (blocks < MOST_BLOCKS ? blocks : MOST_BLOCKS) * BLOCK_BYTES;
    off_t offset = is_direct || is_cached ? offset_of(wait.parameters[1], bytes) : 0;
    // Oracle times only the reaping of a direct read.
    if (is_direct)
        submit(task, IOCB_CMD_PREAD, DATA_FILE, bytes, offset);

    begin_wait(task, wait);
    bool is_plain = false;
    if (is_direct)
        reap(task);
    else if (is_cached)
        must(pread(DATA_FILE, task->buffer, bytes, offset), "pread");
    else if (!strcmp(name, "PGA memory operation"))
        grow_work_area(task);
    else if (!strcmp(name, "log file sync"))
        await_log_writer(task);
    else
        is_plain = true;

    u64 end = task->waits[task->wait_depth - 1].began + microseconds;
    for (u64 time = now(); time < end; time = now()) {
        if (end - time < 2 * LATENESS)
            continue;
        struct timespec rest = span(end - time - LATENESS);
        if (is_plain)
            await_post(task, end - time - LATENESS);
        else
            nanosleep(&rest, NULL);
    }
    end_wait(task);
}

// One write serves all who are waiting for the log.
void write_log(struct task *task)
{
    static off_t size, offset;
    int waiters[MOST_PROCESSES], count = 0;
    for (u32 number = 0; number < sga->process_count && number < MOST_PROCESSES; number++)
        if (atomic_exchange(&sga->awaits_log[number], false))
            waiters[count++] = number;
    if (!count)
        return;
    if (!size)
        size = must(lseek(LOG_FILE, 0, SEEK_END), "lseek");
    offset = offset + 2 * LOG_WRITE_BYTES > size ? 0 : offset + LOG_WRITE_BYTES;
    memset(task->buffer, 'r', LOG_WRITE_BYTES);

    begin_wait(task, wait_named("log file parallel write", 1, LOG_WRITE_BYTES / 512, 1));
    if (getenv("STANDIN_ASYNCHRONOUS_LOG")) {
        submit(task, IOCB_CMD_PWRITE, LOG_FILE, LOG_WRITE_BYTES, offset);
        reap(task);
    } else {
        must(pwrite(LOG_FILE, task->buffer, LOG_WRITE_BYTES, offset), "pwrite");
    }
    end_wait(task);
    while (count)
        post(waiters[--count]);
}

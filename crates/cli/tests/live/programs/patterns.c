// Makes the I/O of one pattern with plain system calls: patterns NAME [FILE [FILE]]
// The patterns are those of Oracle that Luca Canali traced. It stops itself first, so that a tracer can
// attach.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (KIB * KIB)
#define MOST 128

// The start of what an AIO context points to.
struct ring {
    unsigned id, size;
    volatile unsigned head, tail;
};

static aio_context_t context;
static struct iocb iocbs[MOST];
static char *buffer;

static long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static void prepare(int at, int opcode, int file, long offset, long bytes)
{
    iocbs[at] = (struct iocb){.aio_lio_opcode = opcode,
                              .aio_fildes = file,
                              .aio_buf = (unsigned long)(buffer + at * bytes),
                              .aio_nbytes = bytes,
                              .aio_offset = offset};
}

static void submit(int first, int count)
{
    struct iocb *list[MOST];
    for (int at = 0; at < count; at++)
        list[at] = &iocbs[first + at];
    must(syscall(SYS_io_submit, context, count, list) == count ? 0 : -1, "io_submit");
}

static void reap(int count, int seconds)
{
    struct io_event events[MOST];
    struct timespec timeout = {.tv_sec = seconds};
    must(syscall(SYS_io_getevents, context, count, count, events, &timeout) == count ? 0 : -1,
         "io_getevents");
}

static void batch(int opcode, int file, int count, long bytes, long stride)
{
    for (int at = 0; at < count; at++)
        prepare(at, opcode, file, at * stride, bytes);
    submit(0, count);
    reap(count, 600);
}

// Two are taken from the ring with no system call, two by a poll, and five by a call that may wait.
static void nine_in_flight(int file)
{
    struct ring *ring = (struct ring *)context;
    for (int at = 0; at < 9; at++) {
        prepare(at, IOCB_CMD_PREAD, file, at * MIB, 128 * KIB);
        submit(at, 1);
    }
    while ((ring->tail + ring->size - ring->head) % ring->size < 4)
        usleep(100);
    ring->head = (ring->head + 2) % ring->size;
    reap(2, 0);
    reap(5, 600);
}

static void vectors_and_flushes(const char *path)
{
    int file = must(open(path, O_RDWR | O_CREAT, 0600), path);
    struct iovec halves[2] = {{buffer, 4 * KIB}, {buffer + 4 * KIB, 12 * KIB}};
    must(pwritev(file, halves, 2, 8 * KIB), "pwritev");
    must(fsync(file), "fsync");
    must(preadv(file, halves, 2, 8 * KIB), "preadv");
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    must(pread(file, buffer, 4 * KIB, 8 * KIB), "pread");
}

// One request through a ring of its own, with the start of the buffer registered. Gives its result.
static int through_ring(struct io_uring_sqe request)
{
    struct io_uring_params about = {0};
    int ring = must(syscall(SYS_io_uring_setup, 1, &about), "io_uring_setup"),
        rights = PROT_READ | PROT_WRITE;
    char *queue =
        mmap(NULL, about.sq_off.array + sizeof(unsigned), rights, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, sizeof(*entry), rights, MAP_SHARED, ring, IORING_OFF_SQES);
    must(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &(struct iovec){buffer, 4 * KIB}, 1),
         "io_uring_register");
    *entry = request;
    *(unsigned *)(queue + about.sq_off.tail) = 1;
    must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0), "io_uring_enter");
    return ((struct io_uring_cqe *)(queue + about.cq_off.cqes))->res;
}

// None of these names its offset, but the last.
static void own_positions(const char *path)
{
    const int read_vectors_fixed = 60;
    int file = must(open(path, O_RDWR | O_CREAT | O_APPEND, 0600), path);
    struct iovec halves[2] = {{buffer, 10}, {buffer + 10, 20}};
    must(ftruncate(file, KIB), "ftruncate");
    must(write(file, buffer, 7), "write");
    must(lseek(file, 100, SEEK_SET), "lseek");
    must(syscall(SYS_preadv2, file, halves, 2, -1L, 0, 0), "preadv2");
    struct io_uring_sqe request = {
        .opcode = IORING_OP_READV, .fd = file, .off = -1, .addr = (long)halves, .len = 2};
    must(through_ring(request), "the ring's read");
    request.opcode = read_vectors_fixed;
    request.off = 500;
    if (through_ring(request) == -EINVAL)
        syscall(SYS_getppid);
}

static void without_files(void)
{
    int word = 0, pair[2], semaphore = must(semget(IPC_PRIVATE, 1, 0600), "semget");
    struct timespec pause = {.tv_nsec = 20000000}, now;
    semop(semaphore, &(struct sembuf){.sem_op = 1}, 1);
    semop(semaphore, &(struct sembuf){.sem_op = -1}, 1);
    semctl(semaphore, 0, IPC_RMID);
    munmap(mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 3 * MIB);
    must(sbrk(40 * KIB) == (void *)-1 ? -1 : 0, "brk");
    clock_gettime(CLOCK_MONOTONIC, &now);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &pause);
    clock_gettime(CLOCK_REALTIME, &now);
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), "socketpair");
    must(send(pair[0], "hello", 5, 0), "send");
    must(recv(pair[1], buffer, 100, 0), "recv");
}

// Prints how many seconds they took.
static void storm(long count, long per_second)
{
    struct timespec start, now;
    double elapsed = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long done = 0; done < count;) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        elapsed = now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9;
        for (; done < count && done < elapsed * per_second; done++)
            syscall(SYS_getppid);
    }
    printf("%f\n", elapsed);
}

static int direct(const char *path)
{
    return must(open(path, O_RDWR | O_DIRECT), path);
}

int main(int count, char **words)
{
    const char *name = count > 1 ? words[1] : "";
    buffer = memset(aligned_alloc(4 * KIB, 4 * MIB), 'x', 4 * MIB);
    must(syscall(SYS_io_setup, MOST, &context), "io_setup");
    raise(SIGSTOP);
    if (!strcmp(name, "large-read")) {
        must(pread(direct(words[2]), buffer, MIB, 0), "pread");
    } else if (!strcmp(name, "large-write")) {
        must(pwrite(direct(words[2]), buffer, MIB, 0), "pwrite");
    } else if (!strcmp(name, "two-reads")) {
        batch(IOCB_CMD_PREAD, direct(words[2]), 2, 128 * KIB, MIB);
    } else if (!strcmp(name, "nine-in-flight")) {
        nine_in_flight(direct(words[2]));
    } else if (!strcmp(name, "126-reads")) {
        batch(IOCB_CMD_PREAD, direct(words[2]), 126, 8 * KIB, 64 * KIB);
    } else if (!strcmp(name, "adjacent-reads")) {
        batch(IOCB_CMD_PREAD, direct(words[2]), 8, 4 * KIB, 4 * KIB);
    } else if (!strcmp(name, "two-logs")) {
        prepare(0, IOCB_CMD_PWRITE, direct(words[2]), MIB, 4 * KIB);
        prepare(1, IOCB_CMD_PWRITE, direct(words[3]), 2 * MIB, 4 * KIB);
        submit(0, 2);
        reap(2, 600);
    } else if (!strcmp(name, "vectors")) {
        vectors_and_flushes(words[2]);
    } else if (!strcmp(name, "positions")) {
        own_positions(words[2]);
    } else if (!strcmp(name, "without-files")) {
        without_files();
    } else if (!strcmp(name, "storm")) {
        storm(atol(words[2]), atol(words[3]));
    } else {
        must(-(errno = EINVAL), name);
    }
    return 0;
}

// The instance's processes. As in Oracle, argv[0] says which one this is.
//
// A background one prints a line when it is ready. Standard input is a foreground's connection, and in
// threaded mode the socket that connections come to.
#include "oracle.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        _exit(1);
    }
    return result;
}

const char *setting(const char *name)
{
    must(getenv(name) ? 0 : -1, name);
    return getenv(name);
}

int thread_id(void)
{
    return syscall(SYS_gettid);
}

static u64 microseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

u64 now(void)
{
    return microseconds(CLOCK_MONOTONIC);
}

u64 cpu_time(void)
{
    return microseconds(CLOCK_THREAD_CPUTIME_ID);
}

static struct task *background(const char *name, u32 sid)
{
    struct task *task = new_task(name);
    log_on(task, sid, 1, "");
    return task;
}

static void idle(struct task *task, const char *event)
{
    begin_wait(task, wait_named(event, 300, 0, 0));
    await_post(task, 3000000);
    end_wait(task);
}

static void shut_down(UNUSED int signal)
{
    semctl(sga->semaphores, 0, IPC_RMID);
    _exit(0);
}

static void pmon(void)
{
    int segment = create_sga();
    signal(SIGTERM, shut_down);
    struct task *task = background("pmon", 2);
    dprintf(STDOUT_FILENO, "%d %d\n", segment, sga->semaphores);
    for (;;)
        idle(task, "pmon timer");
}

static void vktm(void)
{
    struct task *task = background("vktm", 3);
    dprintf(STDOUT_FILENO, "%d\n", thread_id());
    for (;;) {
        begin_wait(task, wait_named("VKTM Logical Idle Wait", 0, 0, 0));
        usleep(20000);
        end_wait(task);
    }
}

static void *lgwr(UNUSED void *nothing)
{
    struct task *task = background("lgwr", 4);
    sga->log_writer = task->number;
    dprintf(STDOUT_FILENO, "%d\n", thread_id());
    for (;;) {
        idle(task, "rdbms ipc message");
        write_log(task);
    }
    return NULL;
}

static void *foreground(void *client)
{
    serve((intptr_t)client);
    return NULL;
}

static void start_thread(void *(*run)(void *), intptr_t argument)
{
    pthread_t thread;
    must(-pthread_create(&thread, NULL, run, (void *)argument), "pthread_create");
    pthread_detach(thread);
}

// The first thread of a process that has many.
static void scmn(int listener)
{
    struct task *task = background("scmn", 5);
    start_thread(lgwr, 0);
    for (;;) {
        begin_wait(task, wait_named("watchdog main loop", 0, 0, 0));
        int client = accept(listener, NULL, NULL);
        end_wait(task);
        if (client >= 0)
            start_thread(foreground, client);
    }
}

int main(UNUSED int count, char **arguments)
{
    signal(SIGPIPE, SIG_IGN);
    int socket = must(dup(STDIN_FILENO), "dup");
    close(STDIN_FILENO);
    must(open("/dev/null", O_RDONLY), "/dev/null");
    if (!strncmp(arguments[0], "ora_pmon_", 9))
        pmon();
    attach_sga(atoi(setting("STANDIN_SEGMENT")));
    if (!strncmp(arguments[0], "ora_vktm_", 9))
        vktm();
    else if (!strncmp(arguments[0], "ora_lgwr_", 9))
        lgwr(NULL);
    else if (!strncmp(arguments[0], "ora_u004_", 9))
        scmn(socket);
    else if (!strncmp(arguments[0], "events", 6))
        for (u64 number = 0; number < EVENTS; number++)
            puts(event_name(number));
    else
        serve(socket);
}

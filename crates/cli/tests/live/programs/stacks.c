// Burns CPU time in functions whose callers are known, in the places where stacks are hard to follow.
#include <pthread.h>
#include <signal.h>
#include <time.h>

#define APART __attribute__((noinline, noclone))
#define DEPTH 100

static volatile unsigned long sink;

static long thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// It lies just before the nameless ones, which must not be given its name.
APART void exported(void)
{
    sink++;
}

static APART void burn(long milliseconds)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        for (int turn = 0; turn < 100000; turn++)
            sink++;
}

static APART void descend(int levels)
{
    volatile char room[1000];
    room[0] = 1;
    if (levels)
        descend(levels - 1);
    else
        burn(40);
    sink += room[0];
}

// Most of its pages are never touched.
static APART void beside_a_hole(void)
{
    volatile char room[100000];
    room[0] = 1;
    burn(40);
    sink += room[0];
}

static void on_signal(int number)
{
    burn(40);
    sink += number;
}

static void *in_thread(void *nothing)
{
    beside_a_hole();
    sink++;
    return nothing;
}

int main(void)
{
    pthread_t thread;
    signal(SIGUSR1, on_signal);
    raise(SIGSTOP);
    exported();
    descend(DEPTH);
    raise(SIGUSR1);
    return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
}

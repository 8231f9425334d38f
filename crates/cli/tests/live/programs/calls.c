// Calls with known answers. It stops itself, and when continued plays the scene that its argument names.

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

struct row {
    long id;
    short width;
    const char *name;
};

static jmp_buf recovery;

APART long recurse(long levels)
{
    long below = levels ? recurse(levels - 1) : 0;
    NO_TAIL_CALL();
    return below + levels;
}

APART long landing(long value)
{
    return value * 3;
}

APART long untraced(long value)
{
    return value - 1;
}

APART long jumper(long value)
{
    return landing(value + 1);
}

APART long through(long value, long (*target)(long))
{
    return target(value);
}

// The first opens as Intel's compiler has it, and loops to its own start. The second has data like a `ret`.
long count_down(long), maybe_jump(long);
__asm__(".text\n"
        ".type count_down, @function\n"
        "count_down: .byte 0x66, 0x90; dec %rdi; jnz count_down; mov $77, %eax; ret\n"
        ".size count_down, . - count_down\n"
        ".type maybe_jump, @function\n"
        "maybe_jump: test %rdi, %rdi; jnz landing; movzbl 1f(%rip), %eax; ret; 1: .byte 0xc3\n"
        ".size maybe_jump, . - maybe_jump\n");

__attribute__((cold)) APART void rarely(void)
{
    NO_TAIL_CALL();
}

APART long choose(long which, long value)
{
    switch (which) {
    case 0:
        return value + 7;
    case 1:
        return value * value;
    case 2:
        return value << 5;
    case 3:
        return value ^ 99;
    case 4:
        return value / 3;
    case 5:
        rarely();
        return -value;
    }
    return 0;
}

APART int describe(const char *text, int number, struct row *row)
{
    return text[0] ? number + row->width : 0;
}

APART void decrypt(unsigned char *block, int bytes)
{
    for (int at = 0; at < bytes; at++)
        block[at] ^= 0x5a;
}

APART void nap(void)
{
    usleep(50000);
    NO_TAIL_CALL();
}

APART void fail(void)
{
    longjmp(recovery, 1);
}

// It goes deeper than `fail` was, and leaves that one's return address as it is.
APART long over_a_hole(long (*work)(void))
{
    char hole[4096];
    __asm__ volatile("" : : "r"(hole) : "memory");
    return work() + 1;
}

APART void fail_deeper(void)
{
    char hole[1024];
    __asm__ volatile("" : : "r"(hole) : "memory");
    fail();
    NO_TAIL_CALL();
}

APART long inner(void)
{
    return 1;
}

APART long middle(void)
{
    return inner() + 1;
}

APART long outer(const char *text)
{
    return middle() + (long)strlen(text);
}

static void *flood(void *calls)
{
    for (long call = 0; call != (long)calls; call++)
        recurse(1);
    return NULL;
}

static long shapes(void)
{
    long sum = recurse(3);
    sum += jumper(4);
    sum += through(5, landing);
    sum += through(6, untraced);
    sum += count_down(9);
    sum += maybe_jump(0);
    sum += maybe_jump(2);
    for (long which = 0; which < 6; which++)
        sum += choose(which, 12);
    if (!setjmp(recovery))
        fail_deeper();
    sum += over_a_hole(inner);
    nap();
    return sum;
}

static long values(void)
{
    static unsigned char block[32768 + 100];
    char text[] = "a\033[2Jb", name[] = "row";
    for (size_t at = 0; at < sizeof(block); at++)
        block[at] = at % 251;
    decrypt(block + 100, 32768);
    return describe(text, -9, &(struct row){1L << 40, -2, name});
}

int main(int count, char **arguments)
{
    const char *scene = arguments[count - 1];
    long sum = outer(scene);
    pthread_t thread;
    raise(SIGSTOP);
    if (!strcmp(scene, "shapes"))
        sum = shapes();
    else if (!strcmp(scene, "values"))
        sum = values();
    else if (!strcmp(scene, "under"))
        sum = middle() + outer(scene) + inner();
    else if (!strcmp(scene, "deep"))
        sum = recurse(199);
    else if (!pthread_create(&thread, NULL, flood, (void *)atol(scene)))
        pthread_join(thread, NULL);
    printf("%ld\n", sum);
}

// Throws through frames that are probed. It stops itself first.

#include <signal.h>
#include <stdio.h>

#define APART __attribute__((noinline))

static volatile int cleaned;

namespace store
{
struct Latch {
    APART ~Latch() { cleaned = cleaned + 1; }
};

APART int read(int page)
{
    if (page % 2)
        throw page;
    return page + cleaned * 0;
}

APART int read(const char *name) { return name[cleaned * 0]; }

APART int scan(int page)
{
    Latch latch;
    return read(page);
}

APART int guard(int page)
{
    try {
        return scan(page);
    } catch (int) {
        return -read("!");
    }
}
} // namespace store

int main()
{
    long sum = 0;
    raise(SIGSTOP);
    for (int page = 0; page < 200; page++)
        sum += store::guard(page);
    printf("%ld %d\n", sum, cleaned);
}

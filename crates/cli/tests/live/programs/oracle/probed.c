// The functions that tracers probe, and what the registers and thread-local storage hold when they are
// called.
#include "oracle.h"

#define TEXT_OF(value) #value
#define TEXT(value) TEXT_OF(value)

// Intel's compiler leaves room for a hot patch.
#ifdef NO_OPENING_NOP
#define OPENING ""
#else
#define OPENING ".byte 0x66, 0x90\n"
#endif

#define FUNCTION(name, body)                                                                                 \
    __asm__(".pushsection .text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name           \
            ":\n" body ".size " #name ", . - " #name "\n.popsection")
#define PROBED(name)                                                                                         \
    void name(void);                                                                                         \
    FUNCTION(name, OPENING "push %rbp\nmov %rsp, %rbp\nsub $0x40, %rsp\nleave\nret\n")

PROBED(kskthbwt);
PROBED(kskthewt);
PROBED(kews_update_wait_time);
PROBED(kcbgtcr);
PROBED(kcbgcur);
PROBED(kcbzib);
PROBED(kcbzgb);
PROBED(kcbzvb);

void opiprs(void);
FUNCTION(opiprs, OPENING "push %rbp\nmov %rsp, %rbp\nand $-16, %rsp\ncall parse_text\nleave\nret\n");

struct registers {
    u64 rdi, rsi, rdx, rcx, r8, r9, r13;
};

void call_with(const struct registers *registers, void (*function)(void));
FUNCTION(call_with, "push %r13\nmov %rsi, %rax\nmov 8(%rdi), %rsi\nmov 16(%rdi), %rdx\nmov 24(%rdi), %rcx\n"
                    "mov 32(%rdi), %r8\nmov 40(%rdi), %r9\nmov 48(%rdi), %r13\nmov (%rdi), %rdi\n"
                    "call *%rax\npop %r13\nret\n");

// What a register holds that is no argument. It is small enough to pass for an event's number.
static u64 rubbish(void)
{
    return __builtin_ia32_rdtsc() * 0x9e3779b97f4a7c15 >> 56;
}

static struct registers leftovers(void)
{
    return (struct registers){rubbish(), rubbish(), rubbish(), rubbish(), rubbish(), rubbish(), rubbish()};
}

#if LAYOUT == 19
// All of the program's thread-local storage, which ends at fsbase once its size is rounded up.
// clang-format off
__asm__(".pushsection .tbss, \"awT\", @nobits\n.p2align 6\n"
        ".zero 0x11000 - " TEXT(KSUPGA_BELOW_FSBASE) "\n"
        ".globl ksupga_\n.type ksupga_, @tls_object\n.size ksupga_, 0x100\n"
        "ksupga_: .zero " TEXT(KSUPGA_BELOW_FSBASE) " - 24\n.popsection");
// clang-format on
extern __thread char *ksupga_[];

void publish_session(struct task *task)
{
    char *fsbase;
    __asm__("mov %%fs:0, %0" : "=r"(fsbase));
    if (fsbase - (char *)ksupga_ != KSUPGA_BELOW_FSBASE)
        must(-1, "ksupga_ is not where the layout says");
    ksupga_[0] = sga->processes[task->number];
    // Its neighbours point into the SGA too.
    for (int slot = 1; slot < 8; slot++)
        ksupga_[slot] = sga->library + 64 * slot;
    ksupga_[(24 + SESSION_SHIFT) / 8] = task->session;
}

static u64 r13_in_wait(UNUSED struct task *task)
{
    return (u64)sga->library + 8 * rubbish();
}
#else
void publish_session(UNUSED struct task *task)
{
}

static u64 r13_in_wait(struct task *task)
{
    return (u64)task->session + R13_PAST_SESSION + SESSION_SHIFT;
}
#endif

void announce_begin(struct task *task, const struct wait *wait)
{
    struct registers registers = leftovers();
    registers.r13 = r13_in_wait(task);
    registers.rsi = BEGINS_WITH_EVENT_IN_RDX ? wait->began : wait->event;
    if (BEGINS_WITH_EVENT_IN_RDX)
        registers.rdx = wait->event;
    call_with(&registers, kskthbwt);
}

void announce_end(struct task *task, const struct wait *wait, u64 ended)
{
    struct registers registers = leftovers();
    registers.rsi = ended - wait->began;
    call_with(&registers, kews_update_wait_time);
    registers.r13 = r13_in_wait(task);
    registers.rsi = wait->event;
    if (LAYOUT == 12)
        registers.rdi = ended;
    call_with(&registers, kskthewt);
}

// The body of opiprs. As in Oracle, a view takes a parse of the dictionary's SQL in the middle.
void parse_text(FILE *trace, const char *text, u64 length)
{
    if (!trace)
        return;
    if (memmem(text, length, "views", 5))
        announce_hard_parse("select obj# from obj$", trace);
    fprintf(trace, "PARSED %.*s\n", (int)length, text);
    fflush(trace);
}

void announce_hard_parse(const char *text, FILE *trace)
{
    struct registers registers = leftovers();
    registers.rdi = (u64)trace;
    registers.rsi = (u64)text;
    registers.rdx = strlen(text);
    call_with(&registers, opiprs);
}

void announce_get(struct task *task, bool is_current)
{
    struct registers registers = leftovers();
    registers.rdi = (u64)&task->block;
    call_with(&registers, is_current ? kcbgcur : kcbgtcr);
}

void announce_miss(struct task *task, u32 blocks)
{
    struct registers registers = leftovers();
    call_with(&registers, kcbzib);
    registers.rsi = task->block.tablespace;
    registers.r8 = task->block.data_object;
    registers.r9 = task->block.object;
    for (u32 at = 0; at < blocks; at++) {
        registers.rdx = task->block.rdba + at;
        call_with(&registers, kcbzgb);
    }
}

void announce_verified(struct task *task, u32 blocks)
{
    struct registers registers = leftovers();
    registers.rsi = task->block.tablespace;
    for (u32 at = 0; at < blocks; at++) {
        char *block = task->buffer + at % MOST_BLOCKS * BLOCK_BYTES;
        // Whatever the file holds, it is given the header of a table's block.
        u32 header[7] = {0xa206, task->block.rdba + at, [5] = 1, task->block.data_object};
        memcpy(block, header, sizeof header);
        registers.rdi = (u64)block;
        registers.rdx = task->block.rdba + at;
        call_with(&registers, kcbzvb);
    }
}

// Variables of the fixed SGA are absolute symbols.
#define IN_SGA(name, offset, bytes)                                                                          \
    __asm__(".globl " #name "\n.type " #name ", @object\n.size " #name ", " #bytes "\n.set " #name           \
            ", " TEXT(SGA_BASE) " + " TEXT(offset))

IN_SGA(ksledt_, KSLEDT_AT, 8);
IN_SGA(kspssidst_, KSPSSIDST_AT, 64);
#ifdef KSLEDT_SIZE_AT
IN_SGA(ksledt_size, KSLEDT_SIZE_AT, 4);
#endif

// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// Reading what differs between kernels and between processors.
#pragma once

// The barrier keeps the compiler from passing on a copy whose bound the verifier has not seen.
static __always_inline u64 at_most(u64 value, u64 limit)
{
    barrier_var(value);
    if (value > limit)
        value = limit;
    barrier_var(value);
    return value;
}

// The address of an element. Linux 5.4 forgets the bound of an index that is put aside on the stack, so the
// compiler must put aside the address.
#define ELEMENT(array, index)                                                                                \
    ({                                                                                                       \
        typeof(&(array)[0]) element = &(array)[index];                                                       \
        barrier_var(element);                                                                                \
        element;                                                                                             \
    })

// Both give 0 where the read fails.
static __always_inline u64 user_u64(u64 address)
{
    u64 value;
    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

static __always_inline u32 user_u32(u64 address)
{
    u32 value;
    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}

static __always_inline u64 mix(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

// Reads a member through a pointer that is only a number. From Linux 6.2 on, that takes no call.
#ifdef FALLBACK
#define MEMBER_AT(pointer, member) BPF_CORE_READ(pointer, member)
#else
extern void *bpf_rdonly_cast(const void *pointer, u32 type) __ksym __weak;
#define MEMBER_AT(pointer, member)                                                                           \
    (bpf_ksym_exists(bpf_rdonly_cast)                                                                        \
         ? ((typeof(pointer))bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(typeof(*(pointer)))))->member  \
         : BPF_CORE_READ(pointer, member))
#endif

static __always_inline u32 scheduler_state(struct task_struct *task)
{
    struct task_struct___before_5_14 *older = (void *)task;
    return bpf_core_field_exists(task->__state) ? MEMBER(task, __state) : MEMBER(older, state);
}

static __always_inline bool is_throttled(struct task_struct *task)
{
    if (!bpf_core_field_exists(struct cfs_rq, throttle_count))
        return false;
    struct cfs_rq *queue = MEMBER(task, se.cfs_rq);
    return MEMBER(queue, throttle_count);
}

static __always_inline bool has_quota(struct task_struct *task)
{
    if (!bpf_core_field_exists(struct cfs_rq, runtime_enabled))
        return false;
    struct cfs_rq *queue = MEMBER(task, se.cfs_rq);
    return MEMBER(queue, runtime_enabled);
}

// How much of its time the task's CPU has lost to a hypervisor since boot, and to interrupts where the
// kernel counts those apart. A tick between the two reads can only make this too small.
static __always_inline s64 time_lost_by_cpu(struct task_struct *task)
{
    if (!bpf_core_field_exists(struct cfs_rq, rq))
        return 0;
    struct cfs_rq *group = MEMBER(task, se.cfs_rq);
    struct rq *queue = MEMBER(group, rq);
    u64 clock = MEMBER(queue, clock);
    barrier();
    return clock - MEMBER(queue, clock_task);
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
#ifdef FALLBACK
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
#else
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
#endif
}

// A thread has a name of its own, and users know the program's.
static __always_inline void read_program_name(struct task_struct *task, u64 name[2])
{
    struct task_struct *leader = MEMBER(task, group_leader);
    name[0] = name[1] = 0;
    bpf_core_read_str(name, 2 * sizeof(u64), &leader->comm);
}

static __always_inline struct file *file_at(u32 descriptor)
{
    struct files_struct *files = MEMBER(CURRENT_TASK, files);
    struct fdtable *table = MEMBER(files, fdt);
    struct file *file = NULL;
    if (descriptor < MEMBER(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), &MEMBER(table, fd)[descriptor]);
    return file;
}

static __always_inline u32 type_of(struct file *file)
{
    return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}

static __always_inline struct gendisk *disk_of(struct request *request)
{
    struct request___before_5_17 *older = (void *)request;
    if (bpf_core_field_exists(older->rq_disk))
        return MEMBER(older, rq_disk);
    struct request_queue *queue = MEMBER(request, q);
    return MEMBER(queue, disk);
}

static __always_inline u32 number_of(struct gendisk *disk)
{
    return MEMBER(disk, major) << 20 | MEMBER(disk, first_minor);
}

// What the current task had in its registers when it entered the kernel.
static __always_inline struct pt_regs *user_registers(void)
{
#ifdef FALLBACK
    if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
        return MEMBER(CURRENT_TASK, stack) + KERNEL_STACK_BYTES - bpf_core_type_size(struct pt_regs);
#endif
    return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

// Negative in a page fault or an interrupt.
static __always_inline long syscall_number(struct pt_regs *regs)
{
    struct pt_regs___arm64 *arm = (void *)regs;
    return bpf_core_field_exists(regs->orig_ax) ? (long)MEMBER(regs, orig_ax) : MEMBER(arm, syscallno);
}

static __always_inline u64 first_argument(struct pt_regs *regs)
{
    struct pt_regs___arm64 *arm = (void *)regs;
    return bpf_core_field_exists(regs->di) ? MEMBER(regs, di) : MEMBER(arm, orig_x0);
}

// The first five of a system call.
static __always_inline void read_arguments(struct pt_regs *regs, u64 values[5])
{
    struct pt_regs___arm64 *arm = (void *)regs;
    bool is_x86 = bpf_core_field_exists(regs->di);
    values[0] = first_argument(regs);
    values[1] = is_x86 ? MEMBER(regs, si) : MEMBER(arm, regs[1]);
    values[2] = is_x86 ? MEMBER(regs, dx) : MEMBER(arm, regs[2]);
    values[3] = is_x86 ? MEMBER(regs, r10) : MEMBER(arm, regs[3]);
    values[4] = is_x86 ? MEMBER(regs, r8) : MEMBER(arm, regs[4]);
}

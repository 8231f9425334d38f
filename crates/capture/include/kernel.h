// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0-only
// The few kernel types that the probes use. CO-RE finds each member in the running kernel.
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;
typedef _Bool bool;
#define true 1
#define false 0

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

#define BPF_MAP_TYPE_HASH 1
#define BPF_MAP_TYPE_ARRAY 2
#define BPF_MAP_TYPE_PERF_EVENT_ARRAY 4
#define BPF_MAP_TYPE_PERCPU_HASH 5
#define BPF_MAP_TYPE_PERCPU_ARRAY 6
#define BPF_MAP_TYPE_LRU_HASH 9
#define BPF_MAP_TYPE_LRU_PERCPU_HASH 10
#define BPF_MAP_TYPE_ARRAY_OF_MAPS 12
#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_NO_PREALLOC 1
#define BPF_F_CURRENT_CPU 0xffffffffull
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2

#include "form.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_WAKING 0x200
#define TASK_DEAD 0x80
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000
#define KERNEL_STACK_BYTES 16384
#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000
#define O_APPEND 02000
#define REQ_OP_WRITE 1
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6

enum pageflags { PG_swapbacked };
enum req_flag_bits { __REQ_META, __REQ_FUA, __REQ_PREFLUSH };
enum bpf_func_id { BPF_FUNC_task_pt_regs };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rq {
    u64 clock;
    u64 clock_task;
};

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
    int runtime_enabled;
};

struct sched_entity {
    u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    u64 run_delay;
};

struct gendisk {
    int major;
    int first_minor;
};

struct block_device {
    u64 bd_start_sect;
    u32 bd_dev;
    struct gendisk *bd_disk;
};

struct request_queue {
    struct gendisk *disk;
};

struct bio_vec {
    struct page *bv_page;
};

struct bvec_iter {
    u64 bi_sector;
    unsigned int bi_size;
};

struct bio {
    struct block_device *bi_bdev;
    u32 bi_opf;
    struct bvec_iter bi_iter;
    struct bio_vec *bi_io_vec;
};

struct hd_struct {
    u64 start_sect;
};

struct disk_part_tbl {
    struct hd_struct *part[1];
};

struct gendisk___before_5_11 {
    struct disk_part_tbl *part_tbl;
};

struct bio___before_5_12 {
    struct gendisk *bi_disk;
    u8 bi_partno;
};

struct kiocb {
    s64 ki_pos;
};

struct io_rw {
    struct kiocb kiocb;
    u64 addr;
    u32 len;
};

struct io_cqe {
    __s32 res;
    int fd;
};

struct io_wq_work {
    int cancel_seq;
};

struct io_worker {
    struct io_wq_work *cur_work;
};

struct io_kiocb {
    struct io_wq_work work;
    u8 opcode;
    u64 flags;
    struct io_cqe cqe;
};

struct mm_struct {
    unsigned long brk;
    unsigned long end_code;
    unsigned long start_stack;
    unsigned long arg_start;
    struct file *exe_file;
};

struct ns_common {
    unsigned int inum;
};

struct ipc_namespace {
    struct ns_common ns;
};

struct nsproxy {
    struct ipc_namespace *ipc_ns;
};

struct thread_struct {
    unsigned long fsbase;
};

struct request {
    struct request_queue *q;
    struct bio *bio;
    u32 cmd_flags;
    unsigned int __data_len;
    u64 __sector;
    u64 start_time_ns;
};

struct request___before_5_17 {
    struct gendisk *rq_disk;
};

struct super_block {
    u32 s_dev;
    struct block_device *s_bdev;
};

struct inode {
    u16 i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
    u32 i_generation;
    u32 i_rdev;
};

struct qstr {
    u64 hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct path {
    struct dentry *dentry;
};

struct file {
    struct inode *f_inode;
    struct path f_path;
    void *private_data;
    s64 f_pos;
    unsigned int f_flags;
};

struct in6_addr {
    union {
        u32 u6_addr32[4];
    } in6_u;
};

struct sock_common {
    u32 skc_daddr;
    u32 skc_rcv_saddr;
    u32 skc_portpair;
    u16 skc_family;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    u16 sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct minmax_sample {
    u32 v;
};

struct minmax {
    struct minmax_sample s[3];
};

struct tcp_sock {
    u64 bytes_received;
    u64 bytes_acked;
    u32 snd_una;
    u32 write_seq;
    u32 chrono_stat[3];
    u32 srtt_us;
    struct minmax rtt_min;
    u32 total_retrans;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_io_accounting {
    u64 syscr;
    u64 syscw;
};

struct task_struct {
    struct task_io_accounting ioac;
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned int __state;
    unsigned int flags;
    int pid;
    int tgid;
    unsigned int in_iowait : 1;
    void *stack;
    struct mm_struct *mm;
    unsigned long nvcsw;
    struct task_struct *group_leader;
    struct files_struct *files;
    struct reclaim_state *reclaim_state;
    void *worker_private;
    struct nsproxy *nsproxy;
    struct thread_struct thread;
    char comm[16];
};

struct task_struct___before_5_14 {
    long state;
};

struct pt_regs {
    unsigned long orig_ax;
    unsigned long di;
    unsigned long si;
    unsigned long dx;
    unsigned long r10;
    unsigned long r8;
};

struct pt_regs___arm64 {
    int syscallno;
    u64 orig_x0;
    u64 regs[31];
};

#pragma clang attribute pop

#include "access.h"

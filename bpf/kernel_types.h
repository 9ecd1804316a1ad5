/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The kernel's types, cut down to the fields that we read. CO-RE finds the real offsets at load
 * time, so one object serves every kernel and both architectures, and the build needs no BTF.
 */
#ifndef BYSYSCALL_KERNEL_TYPES_H
#define BYSYSCALL_KERNEL_TYPES_H

#include <linux/filter.h>
#include <linux/types.h>
#include <stdbool.h>

#define PF_EXITING 0x4
#define PF_RANDOMIZE 0x400000
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
#define TS_COMPAT 0x2
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define MAP_SHARED 0x1
#define MAP_ANONYMOUS 0x20
#define FMODE_NONOTIFY (1 << 25) /* these two as of 6.14 */
#define FMODE_NONOTIFY_PERM (1 << 26)
#define FS_ACCESS_PERM 0x20000
#define FS_PRE_ACCESS 0x100000
#define ENOSYS 38
#define F_SETFL 4
#define O_NONBLOCK 04000
#define S_IFMT 0170000
#define S_IFREG 0100000
#define S_IFDIR 0040000
#define S_IFLNK 0120000
#define S_NOCMTIME (1 << 7)
#define S_AUTOMOUNT (1 << 11)
#define S_ENCRYPTED (1 << 14)
#define I_CTIME_QUERIED (1U << 31)
#define S_IFSOCK 0140000
#define AF_UNIX 1
#define AF_INET 2
#define SOCK_STREAM 1
#define IPPROTO_TCP 6
#define TCP_CORK 3
#define PR_SET_SECCOMP 22
#define PR_SET_TSC 26
#define PR_TSC_SIGSEGV 2
#define RLIMIT_NPROC 6
#define RLIMIT_AS 9
#define RLIMIT_LOCKS 10
#define SIGBUS 7
#define SIGSEGV 11

#define INLINE_ID_EXTENTS 5

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	__u32 val;
} kgid_t;

struct list_head {
	struct list_head *next, *prev;
};

typedef struct {
	__s64 counter;
} atomic64_t;

struct bpf_map {
	__u32 max_entries;
	atomic64_t usercnt;
};

struct pid_namespace {
	struct ns_common {
		unsigned int inum;
	} ns;
	struct task_struct *child_reaper;
	struct user_namespace *user_ns;
	unsigned int level;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

enum pid_type {
	PIDTYPE_PID,
	PIDTYPE_TGID
};

struct uid_gid_extent {
	__u32 first;
	__u32 lower_first;
	__u32 count;
};

struct uid_gid_map {
	__u32 nr_extents;
	struct uid_gid_extent extent[INLINE_ID_EXTENTS];
	struct uid_gid_extent *forward;
};

struct user_namespace {
	struct uid_gid_map uid_map;
	struct uid_gid_map gid_map;
	struct user_namespace *parent;
	int level;
	kuid_t owner;
};

struct cred {
	kuid_t uid, euid, suid, fsuid;
	kgid_t gid, egid, sgid, fsgid;
	struct group_info *group_info;
	struct user_namespace *user_ns;
};

struct mm_struct {
	atomic_t mm_users;
	struct file *exe_file;
	unsigned long mmap_base, start_stack;
};

struct wait_queue_head {
	struct list_head head;
};

struct rlimit {
	unsigned long rlim_cur, rlim_max;
};

struct signal_struct {
	struct rlimit rlim[RLIMIT_LOCKS + 1];
	atomic_t live;
	struct wait_queue_head wait_chldexit;
	struct list_head thread_head;
	struct pid *pids[PIDTYPE_TGID + 1];
};

struct sock_fprog_kern {
	__u16 len;
	struct sock_filter *filter;
};

struct bpf_prog {
	struct sock_fprog_kern *orig_prog;
};

struct action_cache {
	unsigned long allow_native[1];
};

struct seccomp_filter {
	struct action_cache cache;
	struct seccomp_filter *prev;
	struct bpf_prog *prog;
};

struct seccomp {
	int mode;
	atomic_t filter_count;
	struct seccomp_filter *filter;
};

struct thread_info {
	unsigned long flags;
	__u32 status; /* x86-64 */
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct pt_regs {
	/* x86-64 */
	unsigned long orig_ax, di, si, dx, bx, cx, r8, r10, ip;
	/* arm64 */
	__s32 syscallno;
	__u64 orig_x0, regs[31], pc;
	/* Both */
	__u64 sp;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigaction {
	sigset_t sa_mask;
};

struct k_sigaction {
	struct sigaction sa;
};

struct rw_semaphore {
	atomic64_t count;
};

struct address_space {
	atomic_t i_mmap_writable;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	__u32 s_fsnotify_mask;
	__u32 s_time_gran;
	struct dentry *s_root;
	void *s_fs_info;
};

struct file_lock_context {
	struct list_head flc_lease;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_flags;
	unsigned long i_ino;
	unsigned int i_nlink;
	__s64 i_size;
	__u32 i_ctime_nsec; /* from 6.11 */
	struct rw_semaphore i_rwsem;
	atomic_t i_dio_count, i_writecount;
	struct file_lock_context *i_flctx;
	struct address_space *i_mapping;
	struct super_block *i_sb;
	__u32 i_fsnotify_mask;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct mutex {
	atomic64_t owner;
};

struct ovl_path {
	struct dentry *dentry;
};

/* An ovl_path for each lower layer follows it. */
struct ovl_entry {
	unsigned int __numlower;
};

struct ovl_inode {
	struct inode vfs_inode;
	struct dentry *__upperdentry;
	struct ovl_entry *oe;
	struct mutex lock;
};

/* An overlay's s_fs_info. */
struct ovl_fs {
	struct ovl_config {
		bool index, nfs_export;
	} config;
	bool noxattr, nofh;
	int xino_mode; /* zero if all layers are on one file system */
};

struct io_kiocb {
	__u8 opcode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	__u32 mnt_fsnotify_mask;
};

struct vm_area_struct {
	unsigned long vm_start, vm_flags, vm_pgoff;
	struct file *vm_file;
};

struct sock {
	struct sock_common {
		__u32 skc_daddr, skc_rcv_saddr;
		__u16 skc_dport, skc_num;
		unsigned short skc_family;
		struct {
			struct net *net;
		} skc_net;
		struct in6_addr {
			char unread;
		} skc_v6_daddr, skc_v6_rcv_saddr;
	} __sk_common;
	struct pid *sk_peer_pid;
	const struct cred *sk_peer_cred;
};

struct socket {
	short type;
	struct sock *sk;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root, pwd;
};

struct file {
	unsigned int f_mode, f_flags;
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
};

struct file_range {
	const struct path *path;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	struct sched_entity se;
	struct files_struct *files;
	struct fs_struct *fs;
	struct io_uring_task *io_uring;
	sigset_t blocked;
	struct thread_info thread_info;
	unsigned int flags, ptrace;
	unsigned short migration_disabled;
	int rcu_read_lock_nesting;
	int pid;
	int tgid;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	char comm[16];
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	struct list_head thread_node;
	const struct cred *cred;
	struct signal_struct *signal;
	struct seccomp seccomp;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct task_struct *task;
};

struct bpf_iter__bpf_map {
	struct bpf_iter_meta *meta;
};

#pragma clang attribute pop

#endif

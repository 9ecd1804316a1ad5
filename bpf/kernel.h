/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reading the kernel's state, on every kernel and both architectures. */
#ifndef BYSYSCALL_KERNEL_H
#define BYSYSCALL_KERNEL_H

#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "kernel_types.h"

#define MOST_THREADS (1 << 22)

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (READ_ONCE(x) = (value))

/* A full barrier that yields the new value. Only atomics whose result is used are ordered. */
#define ordered_add(word, amount)                                            \
	({                                                                   \
		typeof(*(word)) before = __sync_fetch_and_add(word, amount); \
		barrier_var(before);                                         \
		before + (amount);                                           \
	})
#define ordered_increment(word) ordered_add(word, 1)
#define ordered_exchange(word, value) __sync_lock_test_and_set(word, value)

/* Wraps the index. The barrier keeps the compiler from dropping a mask that the verifier needs. */
#define element(array, index)                                               \
	({                                                                  \
		__u64 position_ = (index);                                  \
		barrier_var(position_);                                     \
		&(array)[position_ % (sizeof(array) / sizeof((array)[0]))]; \
	})

/* Turns a pointer into a number. The verifier allows no variable offset from a typed pointer. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

static __always_inline const struct pt_regs *registers_of(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline __u32 syscall_number(const struct pt_regs *regs)
{
	return bpf_core_field_exists(regs->orig_ax) ? regs->orig_ax : regs->syscallno;
}

/* Only x86-64 lets a 64-bit task use the 32-bit table, through int $0x80. */
static __always_inline bool in_compat_syscall(const struct task_struct *task)
{
	return bpf_core_field_exists(task->thread_info.status) &&
	       (task->thread_info.status & TS_COMPAT);
}

/* As saved by the task's last clone or context switch. */
static __always_inline __u64 saved_thread_pointer(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread.fsbase))
		return BPF_CORE_READ(task, thread.fsbase);
	return BPF_CORE_READ(task, thread.uw.tp_value);
}

static __always_inline bool has_seccomp_filter(const struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp) && task->seccomp.mode;
}

static __always_inline bool in_strict_mode(const struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp) && task->seccomp.mode == SECCOMP_MODE_STRICT;
}

/* It only grows. */
static __always_inline __u32 seccomp_filter_count(const struct task_struct *task)
{
	return has_seccomp_filter(task) ? task->seccomp.filter_count.counter : 0;
}

/* For hashes that hide a kernel address, after a secret has been added. */
static __always_inline __u64 mix(__u64 value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

/* Whether any thread of the task's process is waiting for a child. */
static __always_inline bool awaits_a_child(const struct task_struct *task)
{
	const struct list_head *waits = &task->signal->wait_chldexit.head;

	return waits->next != waits;
}

static __always_inline __u32 migrate_disable_depth(const struct task_struct *task)
{
	return bpf_core_field_exists(task->migration_disabled) ? task->migration_disabled : 0;
}

/* A kernel without this count preempts no reader. */
static __always_inline __u32 rcu_read_depth(const struct task_struct *task)
{
	return bpf_core_field_exists(task->rcu_read_lock_nesting) ? task->rcu_read_lock_nesting : 0;
}

static __always_inline const struct file *file_at(const struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

#define NTH(position, a, b, c, d, e) \
	((position) == 0   ? (a)     \
	 : (position) == 1 ? (b)     \
	 : (position) == 2 ? (c)     \
	 : (position) == 3 ? (d)     \
			   : (e))

static __always_inline __u64 syscall_argument(const struct pt_regs *regs, int position)
{
	if (bpf_core_field_exists(regs->orig_ax))
		return NTH(position, regs->di, regs->si, regs->dx, regs->r10, regs->r8);
	return NTH(position, regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3],
		   regs->regs[4]);
}

/* The same, from the task's own registers, and for a 32-bit call too. */
static __always_inline __u64 task_argument(struct task_struct *task, int position)
{
	const struct pt_regs *regs = registers_of(task);

	if (bpf_core_field_exists(regs->orig_ax) && in_compat_syscall(task))
		return (__u32)NTH(position, regs->bx, regs->cx, regs->dx, regs->si, regs->di);
	return syscall_argument(regs, position);
}

static __always_inline __u64 user_address(const struct pt_regs *regs)
{
	return bpf_core_field_exists(regs->orig_ax) ? regs->ip : regs->pc;
}

/* io_uring and vhost workers are threads of a process, but never run its code. */
static __always_inline bool is_kernel_worker(const struct task_struct *task)
{
	return BPF_CORE_READ(task, flags) & (PF_IO_WORKER | PF_USER_WORKER);
}

/* Whether another process uses the address space. Threads that come or go make it err that way. */
static __always_inline bool shares_memory(const struct task_struct *task)
{
	const int threads = BPF_CORE_READ(task, signal, live.counter);

	return BPF_CORE_READ(task, mm, mm_users.counter) != threads ||
	       BPF_CORE_READ(task, signal, live.counter) != threads;
}

/* It has seen every thread if it ends with @node back at @head. */
struct thread_walk {
	const struct list_head *head, *node;
};

static __always_inline struct thread_walk threads_of(const struct task_struct *task)
{
	const struct signal_struct *process = BPF_CORE_READ(task, signal);
	const void *head = (const void *)process + bpf_core_field_offset(process->thread_head);

	return (struct thread_walk){ head, head };
}

static __always_inline const struct task_struct *thread_at(const struct list_head *node)
{
	return (const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
}

static __always_inline const struct task_struct *next_thread(struct thread_walk *walk)
{
	const struct list_head *node = walk->node;

	walk->node = node = BPF_CORE_READ(node, next);
	return node && node != walk->head ? thread_at(node) : NULL;
}

#endif

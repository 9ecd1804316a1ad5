// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A task changes its credentials, its namespaces or its seccomp filter. No task can change its
 * own pid namespace. The two back ends differ only in where they attach.
 */
#include "cputime.bpf.h"
#include "fanotify.bpf.h"
#include "files.bpf.h"
#include "identity.bpf.h"
#include "preemption.bpf.h"
#include "settings.bpf.h"
#include "shared_tls.bpf.h"
#include "slots.bpf.h"
#include "task_exit.bpf.h"
#include "tls_owners.bpf.h"

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (count_activity(prev))
		slot_interrupt(slot_of(prev));
	/* It adds to the process's time from now on. */
	count_activity(next);
	return watch_for_stalls(preempted, prev, next);
}

/*
 * Reaping a child adds to the children's times, at some moment after this and with no tracepoint.
 * A thread alone asks nothing until then. One with company is counted for the rest of its life.
 */
SEC("tp_btf/sched_process_wait")
int BPF_PROG(on_wait)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	/* First, so that whoever sees the event sees the reaper. Pairs with renew_times(). */
	if (task->signal->live.counter > 1)
		reaper_join(task);
	count_activity(task);
	return 0;
}

static int refresh(const struct task_struct *task)
{
	struct slot *slot = slot_of(task);

	if (!slot)
		return 0;
	slot_interrupt(slot); /* a new time namespace moves the monotonic clock */
	if (settings.groups & GROUP_CREDS)
		fill_creds(slot, task);
	if (!slot->filtered && has_seccomp_filter(task))
		slot_mark_filtered(slot);
	return 0;
}

/* seccomp() can put its filter on every thread of the process at once. */
static int refresh_threads(const struct task_struct *task)
{
	if (has_seccomp_filter(task) && task->signal->live.counter > 1)
		slots_mark_filtered(task->tgid);
	return refresh(task);
}

SEC("fexit/commit_creds")
int BPF_PROG(after_creds)
{
	return refresh(bpf_get_current_task_btf());
}

SEC("fexit/switch_task_namespaces")
int BPF_PROG(after_setns)
{
	return refresh(bpf_get_current_task_btf());
}

SEC("fexit/prctl_set_seccomp")
int BPF_PROG(after_prctl)
{
	return refresh(bpf_get_current_task_btf());
}

SEC("fexit/do_seccomp")
int BPF_PROG(after_seccomp)
{
	return refresh_threads(bpf_get_current_task_btf());
}

static int follow_descriptors(const struct task_struct *task, const struct pt_regs *regs,
			      __u32 class)
{
	bool compat = in_compat_syscall(task);

	if (class & SYSCALL_CLOSES_FIRST)
		descriptors_check(compat ? EVERY_DESCRIPTOR : (__u32)syscall_argument(regs, 0));
	else if (class & SYSCALL_CHANGES_DESCRIPTORS)
		descriptors_check(EVERY_DESCRIPTOR);
	else if (class & SYSCALL_SETS_FLAGS)
		descriptors_check_flags(compat ? F_SETFL : syscall_argument(regs, 1),
					syscall_argument(regs, 2));
	if ((class & SYSCALL_UNSHARES) || ((class & SYSCALL_MASKS) && blocks_faults(task)))
		descriptors_bar_thread();
	return 0;
}

/*
 * Every syscall on the machine pays for this one, so the common case is a few loads. Tracepoints on
 * the single calls would not see int $0x80.
 */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall, struct pt_regs *regs, long result)
{
	__u32 class = classes_of(regs);
	struct task_struct *task;

	/* It may be a descriptor that another thread has closed, and not yet got here. */
	if ((settings.groups & GROUP_FILES) && (unsigned long)result < WATCHABLE_DESCRIPTORS)
		descriptors_check(result);
	if (!class)
		return 0;
	task = bpf_get_current_task_btf();
	class = own_class(task, class);
	if (settings.groups & GROUP_FILES)
		follow_descriptors(task, regs, class);
	if ((settings.groups & GROUP_FILES) && (class & SYSCALL_CHANGES_MARKS) && !result)
		fanotify_marks_changed();
	if (class & SYSCALL_FILTERS_THREADS)
		return refresh_threads(task);
	return class & SYSCALL_CHANGES_CALLER ? refresh(task) : 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	return forget_task(task);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	count_exit(task);
	return forget_task(task);
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int signal, void *info, struct k_sigaction *action)
{
	if (signal == SIGBUS || signal == SIGSEGV || (action->sa.sa_mask.sig[0] & FAULTS) ||
	    blocks_faults(bpf_get_current_task_btf()))
		descriptors_bar_thread();
	return 0;
}

/* Every close calls this, once the descriptor is gone. */
SEC("fexit/locks_remove_posix")
int BPF_PROG(after_close)
{
	return descriptors_check(EVERY_DESCRIPTOR);
}

/* Another thread can reuse the number before the close has got that far. */
SEC("fexit/alloc_fd")
int BPF_PROG(after_new_fd, unsigned int start, unsigned int end, unsigned int flags, int fd)
{
	return descriptors_check((__u32)fd);
}

SEC("fexit/do_dup2")
int BPF_PROG(after_dup2, void *table, void *file, unsigned int fd)
{
	return descriptors_check(fd);
}

SEC("fexit/do_fcntl")
int BPF_PROG(after_fcntl, int fd, unsigned int command, unsigned long argument)
{
	return descriptors_check_flags(command, argument);
}

/* The thread may be about to get a table of its own. */
SEC("fexit/dup_fd")
int BPF_PROG(after_copy)
{
	return descriptors_bar_thread();
}

/* Unlike fanotify's own functions this is never inlined or configured out, but inotify calls it. */
SEC("fexit/fsnotify_recalc_mask")
int BPF_PROG(after_mark)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	if (own_class(task, classes_of(regs)) & SYSCALL_CHANGES_MARKS)
		fanotify_marks_changed();
	return 0;
}

/* An exchange moves both. */
SEC("fexit/__d_move")
int BPF_PROG(after_rename, struct dentry *moved, struct dentry *target)
{
	if (marks_matter() && fanotify_marks_a_parent(moved, target))
		descriptors_doubt_all();
	return 0;
}

/* Runs in the parent, before the child can. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_clone, struct task_struct *child, __u64 flags)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	__u64 thread_pointer;

	if (!(flags & CLONE_VM) || !child->mm || is_kernel_worker(child))
		return 0;
	thread_pointer = saved_thread_pointer(child);
	if ((flags & CLONE_SETTLS) && thread_pointer != saved_thread_pointer(parent))
		return tenant_evict(child, thread_pointer);
	return tls_lend(parent, child, thread_pointer);
}

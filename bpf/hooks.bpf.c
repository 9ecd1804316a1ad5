// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A task changes its credentials, its namespaces or its seccomp filter. No task can change its
 * own pid namespace. The two back ends differ only in where they attach.
 */
#include "internal.h"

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

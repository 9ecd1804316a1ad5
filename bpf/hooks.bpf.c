// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Every program that the kernel calls. Each passes its event to the subsystems that care.
 * daemon/lifecycle/hooks.c has a row for each, which says when it is loaded.
 */
#include "calls/cputime.bpf.h"
#include "calls/fanotify.bpf.h"
#include "calls/files.bpf.h"
#include "calls/identity.bpf.h"
#include "calls/paths.bpf.h"
#include "seccomp/filters.bpf.h"
#include "settings.bpf.h"
#include "table/slots.bpf.h"
#include "thread/enrolment.bpf.h"
#include "thread/preemption.bpf.h"
#include "thread/shared_tls.bpf.h"
#include "thread/task_exit.bpf.h"

/*
 * A tracer may answer in the kernel's place, so a traced thread checks its first answers. That
 * holds anew when a tracer comes, and when one stops the thread in a call that changes its ids.
 */
static __noinline int leave_cpu(struct task_struct *task)
{
	const struct holder *holder = holder_of(task);
	struct slot *slot = holder ? slot_at(holder->table, holder->index) : NULL;

	count_activity(task);
	if (!slot)
		return 0;
	slot_interrupt(slot);
	if (task->thread_info.flags & no_tsc_flag)
		slot_refuse(slot, NEED_CPUTIME);
	if (task->ptrace ? !holder->is_traced || (current_class(task) & SYSCALL_CHANGES_CALLER)
			 : holder->is_traced)
		slot_revoke(slot);
	return 0;
}

/* The thread adds to its process's time from now on. */
static __noinline int enter_cpu(const struct task_struct *task)
{
	count_activity(task);
	return 0;
}

static int check_for_filter(__u32 steps)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return asks_for_filter(task) ? filter_examine(task, steps) : 0;
}

/* Every program pays for this one, so all but its tests are out of line. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (may_hold_slots(prev))
		leave_cpu(prev);
	if (may_hold_slots(next))
		enter_cpu(next);
	if ((settings.groups & GROUP_PATHS) && READ_ONCE(mounter_count))
		mounter_check(prev);
	if (may_be_born_unseen(next))
		filter_recount(next, STEPS_IN_A_SWITCH);
	if (!preemption_needs_tracking(preempted, prev))
		return 0;
	if (may_have_hidden_filter(prev)) {
		filter_recount(prev, STEPS_IN_A_SWITCH);
		check_for_filter(STEPS_IN_A_SWITCH);
	}
	return preemption_track(preempted, prev, next);
}

/*
 * A thread begins to wait for a child, whose times the kernel will add at some later moment. If the
 * process has no other thread, nothing can ask for them before then.
 */
SEC("tp_btf/sched_process_wait")
int BPF_PROG(on_wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = registers_of(task);

	if (syscall_argument(regs, 0) == ENROL_PID)
		return enrolment_answer(syscall_argument(regs, 4));
	if (!(settings.groups & GROUP_CPUTIME))
		return 0;
	/* First, so that whoever sees the event sees the waiter. Pairs with renew_times(). */
	if (task->signal->live.counter > 1)
		child_waiter_add(task);
	count_activity(task);
	return 0;
}

/*
 * The task may have changed its credentials or its namespaces. Its ids in the
 * pid group stay, since no task can change its own pid namespace.
 */
static int refresh_slot(const struct task_struct *task)
{
	struct slot *slot = slot_of(task);

	if (!slot)
		return 0;
	slot_interrupt(slot); /* a new time namespace moves the monotonic clock */
	if (settings.groups & GROUP_CREDS)
		fill_creds(slot, task, false);
	slot_refuse(slot, 0);
	if (settings.groups & GROUP_PATHS)
		slot_revoke(slot);
	return 0;
}

/* Reading the time stamp counter is about to be fatal, and the vDSO's clocks read it. */
static int check_prctl(struct task_struct *task)
{
	struct slot *slot;

	if ((__u32)task_argument(task, 0) != PR_SET_TSC ||
	    (__u32)task_argument(task, 1) != PR_TSC_SIGSEGV)
		return 0;
	slot = slot_of(task);
	return slot ? slot_refuse(slot, NEED_CPUTIME) : 0;
}

SEC("fexit/commit_creds")
int BPF_PROG(after_creds)
{
	return refresh_slot(bpf_get_current_task_btf());
}

SEC("fexit/switch_task_namespaces")
int BPF_PROG(after_setns)
{
	return refresh_slot(bpf_get_current_task_btf());
}

SEC("fentry/security_task_prctl")
int BPF_PROG(before_prctl)
{
	check_prctl(bpf_get_current_task_btf());
	return check_for_filter(STEPS_IN_A_SYSCALL);
}

/* prctl() may come here too, and has been examined. */
SEC("fentry/do_seccomp")
int BPF_PROG(before_seccomp)
{
	const __u32 class = current_class(bpf_get_current_task_btf());

	return class & SYSCALL_FILTERS_THREADS ? check_for_filter(STEPS_IN_A_SYSCALL) : 0;
}

/*
 * A task whose three ids are equal needs a capability to change one, or to enter a namespace. The
 * change is still to come, so all that we can do is forget the ids. With any back end, the paths
 * group learns here of mounts, and of other changes to a thread's rights.
 */
SEC("tp_btf/cap_capable")
int BPF_PROG(on_capable)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct slot *slot;
	__u32 class;

	if (!(settings.groups & GROUP_PATHS) && !may_hold_slots(task))
		return 0;
	class = current_class(task);
	if ((settings.groups & GROUP_PATHS) && (class & SYSCALL_MOUNTS))
		mounter_check(task);
	if (!(class & (SYSCALL_CHANGES_CALLER | SYSCALL_CHANGES_RIGHTS | SYSCALL_CONTROLS_PROCESS)))
		return 0;
	slot = slot_of(task);
	if (slot && (class & SYSCALL_CHANGES_CALLER)) {
		slot_interrupt(slot);
		slot->uid = slot->gid = (struct id_set){ 0 };
	}
	if (settings.groups & GROUP_PATHS)
		slot_revoke(slot);
	return 0;
}

/* A file system sets a change time in one of these three ways. */
SEC("tp_btf/ctime_ns_xchg")
int BPF_PROG(on_new_ctime, struct inode *inode)
{
	return paths_inode_changing(inode);
}

SEC("tp_btf/ctime_xchg_skip")
int BPF_PROG(on_same_ctime, struct inode *inode)
{
	return paths_inode_changing(inode);
}

SEC("tp_btf/inode_set_ctime_to_ts")
int BPF_PROG(on_set_ctime, struct inode *inode)
{
	return paths_inode_changing(inode);
}

SEC("tp_btf/generic_add_lease")
int BPF_PROG(on_lease, struct inode *inode)
{
	return paths_inode_leased(inode);
}

/* The new mapping is in place, and no fault can reach it until this hook has returned. */
SEC("tp_btf/mmap_lock_released")
int BPF_PROG(on_mapping, void *memory, bool was_for_writing)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!was_for_writing || !(current_class(task) & SYSCALL_MAPS) ||
	    (task_argument(task, 3) & (MAP_SHARED | MAP_ANONYMOUS)) != MAP_SHARED)
		return 0;
	return paths_file_mapped(file_at(task, task_argument(task, 4)));
}

SEC("fexit/set_fs_pwd")
int BPF_PROG(after_chdir)
{
	return paths_folder_changed(bpf_get_current_task_btf());
}

/* After unshare(CLONE_FS), a chdir() advances another cell than the one that the thread watches. */
SEC("fexit/copy_fs_struct")
int BPF_PROG(after_folder_copy)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return current_class(task) & SYSCALL_UNSHARES ? refresh_slot(task) : 0;
}

/* A new seccomp filter is a BPF program, and each of those has counters for every CPU. */
SEC("tp_btf/percpu_alloc_percpu")
int BPF_PROG(on_filter)
{
	const __u32 class = current_class(bpf_get_current_task_btf());

	return class & (SYSCALL_FILTERS_THREADS | SYSCALL_CONTROLS_PROCESS)
		       ? check_for_filter(STEPS_IN_A_SYSCALL)
		       : 0;
}

static int check_files_after(const struct task_struct *task, const struct pt_regs *regs,
			     __u32 class)
{
	bool compat = in_compat_syscall(task);

	if (class & SYSCALL_CLOSES_FIRST)
		files_check(compat ? EVERY_DESCRIPTOR : (__u32)syscall_argument(regs, 0));
	else if (class & SYSCALL_CHANGES_DESCRIPTORS)
		files_check(EVERY_DESCRIPTOR);
	else if (class & SYSCALL_SETS_FLAGS)
		files_check_flags(compat ? F_SETFL : syscall_argument(regs, 1),
				  syscall_argument(regs, 2));
	/* Its requests that are pending will act on the new table. */
	if ((class & SYSCALL_UNSHARES) && bpf_core_field_exists(task->io_uring) && task->io_uring)
		files_note_ring();
	if ((class & SYSCALL_UNSHARES) || ((class & SYSCALL_MASKS) && blocks_faults(task)))
		files_disable_thread();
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

	/*
	 * The result may be a descriptor whose number another thread has just freed, in a close
	 * that has not yet reached this hook.
	 */
	if ((settings.groups & GROUP_FILES) && (unsigned long)result < WATCHABLE_DESCRIPTORS)
		files_check(result);
	if (!class || result == -ENOSYS)
		return 0;
	task = bpf_get_current_task_btf();
	class = class_for_task(task, class);
	if (settings.groups & GROUP_FILES)
		check_files_after(task, regs, class);
	if ((settings.groups & GROUP_FILES) && (class & SYSCALL_CHANGES_MARKS) && !result)
		files_marks_changed();
	if (class & SYSCALL_IS_UNKNOWN)
		end_every_watch();
	if ((settings.groups & GROUP_PATHS) && (class & SYSCALL_CHANGES_FOLDER))
		return paths_folder_changed(task);
	/* on_filter does not see strict mode, which has no program. */
	if ((class & (SYSCALL_FILTERS_THREADS | SYSCALL_CONTROLS_PROCESS)) && in_strict_mode(task))
		return filter_assume_worst(task);
	if (class & SYSCALL_CONTROLS_PROCESS)
		return check_prctl(task);
	return class & SYSCALL_CHANGES_CALLER ? refresh_slot(task) : 0;
}

SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_ring_request, struct io_kiocb *request)
{
	return ring_keeps_descriptors(request->opcode) ? 0 : files_note_ring();
}

/* Its name before Linux 6.4, when its arguments kept changing. */
SEC("tp_btf/io_uring_submit_sqe")
int BPF_PROG(on_old_ring_request)
{
	return files_note_ring();
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	files_forget_ring(task);
	return task_release(task);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	task_count_exit(task);
	return task_release(task);
}

/* The thread may run the signal's handler with SIGBUS or SIGSEGV blocked. */
SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int signal, void *info, struct k_sigaction *action)
{
	if (signal == SIGBUS || signal == SIGSEGV || (action->sa.sa_mask.sig[0] & FAULT_SIGNALS) ||
	    blocks_faults(bpf_get_current_task_btf()))
		files_disable_thread();
	return 0;
}

/* Every close calls this function, once the descriptor is gone. */
SEC("fexit/locks_remove_posix")
int BPF_PROG(after_close)
{
	return files_check(EVERY_DESCRIPTOR);
}

/* Another thread can reuse a descriptor's number before after_close has run. */
SEC("fexit/alloc_fd")
int BPF_PROG(after_new_fd, unsigned int start, unsigned int end, unsigned int flags, int fd)
{
	return files_check((__u32)fd);
}

SEC("fexit/do_dup2")
int BPF_PROG(after_dup2, void *table, void *file, unsigned int fd)
{
	return files_check(fd);
}

SEC("fexit/do_fcntl")
int BPF_PROG(after_fcntl, int fd, unsigned int command, unsigned long argument)
{
	return files_check_flags(command, argument);
}

/* The thread may be about to get a descriptor table of its own. */
SEC("fexit/dup_fd")
int BPF_PROG(after_copy)
{
	return files_disable_thread();
}

/*
 * Unlike fanotify's own functions, this one is never inlined or configured out. But inotify calls
 * it too, so the hook checks which syscall the task is in.
 */
SEC("fexit/fsnotify_recalc_mask")
int BPF_PROG(after_mark)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (current_class(task) & SYSCALL_CHANGES_MARKS)
		files_marks_changed();
	return 0;
}

/* A rename can put a file under a marked directory. RENAME_EXCHANGE moves both dentries. */
SEC("fexit/__d_move")
int BPF_PROG(after_rename, struct dentry *moved, struct dentry *target)
{
	if (fanotify_checks_each_read() && fanotify_marks_a_parent(moved, target))
		files_end_all_watches();
	return 0;
}

/* Runs in the parent, before the child can run. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_clone, struct task_struct *child, __u64 flags)
{
	const struct task_struct *parent = bpf_get_current_task_btf();

	if (!(flags & CLONE_FILES))
		files_forget_ring(child);
	if (!(flags & CLONE_THREAD) && has_seccomp_filter(child))
		filter_inherit(parent, child);
	if (!(flags & CLONE_VM) || !child->mm || is_kernel_worker(child))
		return 0;
	return tls_note_clone(parent, child, flags);
}

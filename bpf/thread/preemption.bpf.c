// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The kernel skips a BPF program that is already active on the CPU. So while a task is preempted
 * inside one of our hooks, that hook runs for no other task there. Preemptible kernels allow this
 * for fentry programs, and recent ones for tracepoints too. sched_switch itself cannot be
 * preempted, so it looks for such tasks. Until they resume, enrolment fails on every CPU, and each
 * task that runs on theirs is unseen: we assume the worst as it comes, and look at it as it goes.
 */
#include "preemption.bpf.h"

#include "calls/cputime.bpf.h"
#include "calls/files.bpf.h"
#include "calls/paths.bpf.h"
#include "seccomp/filters.bpf.h"
#include "shared_tls.bpf.h"
#include "table/tallies.bpf.h"
#include "task_exit.bpf.h"

#define MAX_PREEMPTED_HOOKS 1024

/* For each task that may have been preempted inside a hook: whether in one that follows filters. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PREEMPTED_HOOKS);
	__type(key, __u64);
	__type(value, __u32);
} preempted_hooks SEC(".maps");

struct cpu {
	__u32 preempted, in_filter_hooks; /* how many such tasks it has */
	__u32 revoked_tgid;		  /* a process that has had no valid slot since the first */
	/* The unseen task, as it came. */
	__u32 filter_count, is_new_waiter;
	__u64 since, mm;
	struct tally unseen;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

__hidden __u32 total_preempted;
__hidden __u64 last_resume_time;
__u32 is_calibrated;
__hidden __u32 own_depth = 1;
static __u32 own_rcu_depth = 1;

static __always_inline struct cpu *this_cpu(void)
{
	return bpf_map_lookup_elem(&cpus, &(__u32){ 0 });
}

__hidden bool hooks_may_be_skipped(void)
{
	return __sync_fetch_and_or(&total_preempted, 0);
}

/* Global, so that the verifier walks it once. */
__noinline int end_every_watch(void)
{
	files_end_all_watches();
	return paths_end_all_watches();
}

/* on_filter runs in any call that allocates for all CPUs, which a wait does not. */
static void hook_preempted(struct task_struct *task, struct cpu *here)
{
	const __u32 class = current_class(task);
	const __u32 sees_filters = settings.has_fentry
					   ? !!(class & (SYSCALL_FILTERS_THREADS |
							 SYSCALL_CONTROLS_PROCESS | SYSCALL_CLONES))
					   : !(class & SYSCALL_WAITS);

	/* If this fails the counts never fall. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&preempted_hooks, &(__u64){ (__u64)task }, &sees_filters, BPF_ANY);
	ordered_increment(&total_preempted);
	end_every_watch();
	if (!here->preempted++)
		here->revoked_tgid = 0;
	here->in_filter_hooks += sees_filters;
}

static void hook_resumed(const struct task_struct *task, struct cpu *here)
{
	const __u32 *sees_filters = bpf_map_lookup_elem(&preempted_hooks, &(__u64){ (__u64)task });

	if (!sees_filters)
		return;
	here->in_filter_hooks -= *sees_filters;
	here->preempted--;
	bpf_map_delete_elem(&preempted_hooks, &(__u64){ (__u64)task });
	end_every_watch();
	WRITE_ONCE(last_resume_time, bpf_ktime_get_ns());
	ordered_add(&total_preempted, -1);
}

static __always_inline bool assume_waiter(const struct task_struct *task)
{
	return (settings.groups & GROUP_CPUTIME) && task->signal->live.counter > 1 &&
	       child_waiter_add(task);
}

/* The running task may change its ids, clone, exec, exit, reap a child, or add a filter. */
static __always_inline int begin_unseen(struct task_struct *task, struct cpu *here)
{
	struct place place = { HOST_TABLE };

	slot_revoke(slot_of(task));
	task_count_exit(task);
	here->mm = (__u64)BPF_CORE_READ(task, mm);
	here->since = current_class(task) & SYSCALL_CLONES ? 0 : bpf_ktime_get_ns();
	here->is_new_waiter = assume_waiter(task);
	count_activity(task);
	if (!here->in_filter_hooks)
		return 0;
	here->filter_count = seccomp_filter_count(task) + in_strict_mode(task);
	here->unseen = tally_for(task, offsetof(struct table, header.unseen), &place);
	tally_add(&here->unseen, 1);
	filter_advance_epochs(task);
	if (here->revoked_tgid != (__u32)task->tgid && may_hold_slots(task)) {
		slots_restrict(address_of(task), 0, true);
		here->revoked_tgid = task->tgid;
	}
	return 0;
}

static __always_inline int end_unseen(struct task_struct *task, struct cpu *here)
{
	const struct task_struct *newest = thread_at(BPF_CORE_READ(task, signal, thread_head.prev));

	/* First, since the new image may have done any of the rest. */
	if ((task->flags & PF_EXITING) || here->mm != (__u64)BPF_CORE_READ(task, mm))
		task_release(task);
	if (task->flags & PF_EXITING)
		return 0;
	if (task->signal->live.counter > 1 && BPF_CORE_READ(newest, start_time) >= here->since)
		tls_suspect(task);
	if (current_class(task) & SYSCALL_WAITS)
		assume_waiter(task);
	else if (here->is_new_waiter)
		child_waiter_remove(task);
	return settings.groups & GROUP_PATHS ? mounter_check(task) : 0;
}

__hidden bool may_have_hidden_filter(struct task_struct *task)
{
	const struct cpu *here = this_cpu();

	return here && here->in_filter_hooks && task->mm &&
	       (here->filter_count != seccomp_filter_count(task) + in_strict_mode(task) ||
		asks_for_filter(task));
}

/*
 * A hook runs as an RCU reader with migration disabled, and little else does both, except under
 * PREEMPT_RT, where a spinlock does. This very program may add one to each of the running task's
 * depths, so the lowest ever seen count as our own. The command sleeps before it attaches the other
 * hooks, so that we have learnt them by then.
 */
static bool may_be_in_hook(const struct task_struct *running)
{
	const __u32 depth = migrate_disable_depth(running), rcu_depth = rcu_read_depth(running);

	if (depth < own_depth)
		WRITE_ONCE(own_depth, depth);
	if (rcu_depth < own_rcu_depth)
		WRITE_ONCE(own_rcu_depth, rcu_depth);
	return depth > own_depth && rcu_depth > own_rcu_depth;
}

__hidden int preemption_track(bool preempted, struct task_struct *prev, struct task_struct *next)
{
	const bool is_hook_preempted = may_be_in_hook(prev) && preempted;
	struct cpu *here;

	if (!is_hook_preempted && !READ_ONCE(total_preempted))
		return 0;
	here = this_cpu();
	if (!here)
		return 0;

	if (here->in_filter_hooks)
		tally_add(&here->unseen, -1);
	if (here->preempted)
		end_unseen(prev, here);
	/* Some kernels do not report the switches away from certain tasks, so look here too. */
	if (here->preempted)
		hook_resumed(prev, here);
	if (is_hook_preempted)
		hook_preempted(prev, here);
	if (here->preempted)
		hook_resumed(next, here);
	return here->preempted ? begin_unseen(next, here) : 0;
}

// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The kernel skips a BPF program that is already active on the CPU. So while a task is preempted
 * inside one of our hooks, that hook runs for no other task there. Preemptible kernels allow this
 * for fexit programs, and recent ones for tracepoints too. sched_switch itself cannot be preempted,
 * so it looks for such tasks. Until they resume, it revokes the slot of every task that runs on
 * that CPU, and enrolment fails on every CPU.
 */
#include "preemption.bpf.h"

#include "files.bpf.h"
#include "paths.bpf.h"
#include "shared_tls.bpf.h"
#include "slots.bpf.h"
#include "task_exit.bpf.h"

#define MAX_PREEMPTED_HOOKS 1024

/* The addresses of the tasks that may have been preempted inside a hook. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PREEMPTED_HOOKS);
	__type(key, __u64);
	__type(value, bool);
} preempted_hooks SEC(".maps");

/* How many of them each CPU has. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} cpu_preempted SEC(".maps");

__hidden __u32 total_preempted;
struct calibration calibration = { .own_depth = 1 };

static __u32 *preempted_on_this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_preempted, &zero);
}

__hidden bool hooks_may_be_skipped(void)
{
	return __sync_fetch_and_or(&total_preempted, 0);
}

static void hook_preempted(const struct task_struct *task, __u32 *here)
{
	__u64 key = (__u64)task;

	/* If this fails the counts never fall. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&preempted_hooks, &key, &(bool){ true }, BPF_ANY);
	ordered_increment(&total_preempted);
	files_end_all_watches();
	paths_end_all_watches();
	++*here;
}

static void hook_resumed(const struct task_struct *task, __u32 *here)
{
	__u64 key = (__u64)task;

	if (bpf_map_delete_elem(&preempted_hooks, &key))
		return;
	shared_tls_recheck_existing();
	files_end_all_watches();
	paths_end_all_watches();
	ordered_add(&total_preempted, -1);
	--*here;
}

/*
 * BPF programs run with migration disabled, and little else does. On some kernels this very program
 * adds one to the running task's depth, so the lowest depth ever seen counts as our own. The
 * command sleeps before it attaches the other hooks, so that we have learnt it by then.
 */
static bool may_be_in_hook(const struct task_struct *running)
{
	__u32 depth = migrate_disable_depth(running);

	if (depth < calibration.own_depth)
		calibration.own_depth = depth;
	return depth > calibration.own_depth;
}

/* Makes up for what a skipped hook would have done. */
__hidden int preemption_track(bool preempted, struct task_struct *prev,
			      const struct task_struct *next)
{
	bool is_hook_preempted = may_be_in_hook(prev) && preempted;
	__u32 *here;

	if (!is_hook_preempted && !READ_ONCE(total_preempted))
		return 0;
	here = preempted_on_this_cpu();
	if (!here)
		return 0;

	if (*here && (settings.groups & GROUP_PATHS))
		mounter_check(prev);
	if (is_hook_preempted)
		hook_preempted(prev, here);
	else if (*here && (prev->flags & PF_EXITING) && !preempted)
		task_release(prev);
	if (migrate_disable_depth(next))
		hook_resumed(next, here);
	if (*here) {
		slot_revoke(slot_of(next));
		task_count_exit(next);
	}
	return 0;
}

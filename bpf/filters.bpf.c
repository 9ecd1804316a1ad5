// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The light hooks see a seccomp filter before it takes effect. If it is for all threads, another
 * could enrol in between. So the process is marked, until it execs or ends.
 */
#include "filters.bpf.h"

#define MAX_ANNOUNCED 8192

/* By process id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_ANNOUNCED);
	__type(key, __u32);
	__type(value, bool);
} announced SEC(".maps");

/* If a mark does not fit, no process with threads can enrol again: slow, but right. */
static __u32 announced_count, overflows;

__hidden int filter_announce(const struct task_struct *task)
{
	__u32 tgid = task->tgid;

	if (bpf_map_lookup_elem(&announced, &tgid))
		return 0;
	/* Each is a barrier, which pairs with that in enrol_current(). */
	if (!bpf_map_update_elem(&announced, &tgid, &(bool){ true }, BPF_NOEXIST))
		ordered_increment(&announced_count);
	else if (!bpf_map_lookup_elem(&announced, &tgid))
		ordered_increment(&overflows);
	return 0;
}

__hidden bool filter_is_coming(const struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return task->signal->live.counter > 1 &&
	       (READ_ONCE(overflows) || bpf_map_lookup_elem(&announced, &tgid));
}

/* For a task that has exec'd, or is exiting. */
__hidden int filter_forget(const struct task_struct *task)
{
	__u32 tgid = task->tgid;

	if (READ_ONCE(announced_count) &&
	    (!(task->flags & PF_EXITING) || !task->signal->live.counter) &&
	    !bpf_map_delete_elem(&announced, &tgid))
		ordered_add(&announced_count, -1);
	return 0;
}

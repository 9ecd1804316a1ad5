// SPDX-License-Identifier: MIT OR GPL-2.0
/* Telling clients of a new seccomp filter, before they make a syscall that it might punish. */
#include "filters.bpf.h"

#include "marks.bpf.h"
#include "settings.bpf.h"
#include "slots.bpf.h"

#define MAX_ANNOUNCED 8192

/*
 * The light hooks see a filter before it takes effect. If it is for all threads, another could
 * enrol in between. So this holds, by process id, how many filters each thread is about to have.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_ANNOUNCED);
	__type(key, __u32);
	__type(value, __u32);
} announced SEC(".maps");

/* If a mark does not fit, no process with threads can enrol again: slow, but right. */
static __u32 announced_count, overflows;

__hidden int filter_note(const struct task_struct *task, bool may_be_for_all_threads)
{
	struct slot *slot = slot_of(task);

	/* Each thread of a confined client has one already. The light hook runs before the next. */
	if (seccomp_filter_count(task) > !settings.has_light_hooks)
		marks_change(task);
	if (may_be_for_all_threads && task->signal->live.counter > 1)
		return slots_mark_filtered(task->tgid);
	if (slot)
		slot_mark_filtered(slot);
	return 0;
}

__hidden int filter_announce(const struct task_struct *task)
{
	__u32 tgid = task->tgid, count = seccomp_filter_count(task) + 1, *known;

	if (!bpf_map_update_elem(&announced, &tgid, &count, BPF_NOEXIST))
		return !ordered_increment(&announced_count);
	known = bpf_map_lookup_elem(&announced, &tgid);
	if (!known)
		ordered_increment(&overflows);
	else if (*known < count)
		*known = count;
	return 0;
}

__hidden bool filter_is_coming(const struct task_struct *task)
{
	__u32 tgid = task->tgid;
	const __u32 *count;

	if (task->signal->live.counter == 1)
		return false;
	count = bpf_map_lookup_elem(&announced, &tgid);
	return READ_ONCE(overflows) || (count && *count > seccomp_filter_count(task));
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

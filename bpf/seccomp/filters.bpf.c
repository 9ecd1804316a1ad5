// SPDX-License-Identifier: MIT OR GPL-2.0
#include "filters.bpf.h"

#include "filter_eval.bpf.h"
#include "table/slots.bpf.h"
#include "table/tallies.bpf.h"

#define MAX_FILTERED 8192
#define MAX_ANNOUNCED 8192

/* By process id, those that their fork group's count includes. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_FILTERED);
	__type(key, __u64);
	__type(value, struct tally);
} filtered SEC(".maps");

__hidden __u32 any_filtered;

/*
 * If a filter is for all threads, another could enrol between the hook and its taking effect. So
 * this holds, by process id, how many filters each thread is about to have.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_ANNOUNCED);
	__type(key, __u32);
	__type(value, __u32);
} announced SEC(".maps");

/* If an entry does not fit, no process with threads can enrol again: slow, but right. */
static __u32 announced_count, overflows;

/* Libraries probe with a NULL program or stray flags, which cannot succeed. */
__hidden bool asks_for_filter(struct task_struct *task)
{
	const __u32 class = current_class(task);
	const __u32 first = task_argument(task, 0), second = task_argument(task, 1);
	const bool has_program = task_argument(task, 2);

	if (class & SYSCALL_FILTERS_THREADS)
		return first == SECCOMP_SET_MODE_STRICT
			       ? !second && !has_program
			       : first == SECCOMP_SET_MODE_FILTER && has_program;
	return (class & SYSCALL_CONTROLS_PROCESS) && first == PR_SET_SECCOMP &&
	       (second == SECCOMP_MODE_STRICT || has_program);
}

static int announce(const struct task_struct *task, __u32 count)
{
	__u32 tgid = task->tgid, *known;

	if (!bpf_map_update_elem(&announced, &tgid, &count, BPF_NOEXIST))
		return !ordered_increment(&announced_count);
	known = bpf_map_lookup_elem(&announced, &tgid);
	if (!known)
		ordered_increment(&overflows);
	else if (*known < count)
		ordered_exchange(known, count);
	return 0;
}

static __always_inline __u32 offset_for(const struct task_struct *task)
{
	return offsetof(struct table, header.filtered) + fork_group_of(task) * sizeof(__u32);
}

static __noinline int count_filtered(const struct task_struct *task)
{
	struct tally tally = tally_for(task, offset_for(task), &(struct place){ HOST_TABLE });

	if (shares_memory(task))
		tally.step = SHARED_MEMORY_STEP;
	WRITE_ONCE(any_filtered, true);
	return tally_enter(&filtered, task->tgid, &tally);
}

__hidden int filter_advance_epochs(const struct task_struct *task)
{
	const struct tally epochs = tally_for(task, offsetof(struct table, header.filter_epoch),
					      &(struct place){ HOST_TABLE });

	return tally_add(&epochs, 1);
}

/*
 * The count comes first, for a thread that is just claiming a slot, and the epoch last, for one
 * that has just looked at the others. Only its owner can take an id out of a slot, so others are
 * revoked.
 */
static __always_inline int apply(const struct task_struct *task, __u32 refused,
				 bool is_for_all_threads)
{
	const __u32 for_others = is_for_all_threads ? refused : refused & NEED_ENROL;
	struct slot *slot = slot_of(task);

	if (refused & NEED_ENROL)
		count_filtered(task);
	if (slot)
		slot_refuse(slot, refused);
	if (may_hold_slots(task) && for_others)
		slots_restrict(address_of(task), for_others,
			       !!(for_others & (ANSWER_NEEDS | NEED_FILES)));
	return refused & NEED_ENROL ? filter_advance_epochs(task) : 0;
}

/* A thread learns of the others when it enrols. */
static __always_inline __u32 needs_at_stake(const struct task_struct *task)
{
	return may_hold_slots(task) ? THREAD_NEEDS : NEED_ENROL;
}

static bool announce_to_threads(struct task_struct *task)
{
	if (task->signal->live.counter < 2 || !(current_class(task) & SYSCALL_FILTERS_THREADS) ||
	    !(task_argument(task, 1) & SECCOMP_FILTER_FLAG_TSYNC))
		return false;
	announce(task, seccomp_filter_count(task) + 1);
	return true;
}

/* A 32-bit call's struct sock_fprog has its pointer in the upper half of the first word. */
static bool read_program(struct task_struct *task, __u64 *code, __u16 *length)
{
	const bool is_compat = in_compat_syscall(task);
	__u64 words[2] = { 0 };

	if (bpf_probe_read_user(words, is_compat ? sizeof(*words) : sizeof(words),
				(void *)task_argument(task, 2)))
		return false;
	*length = words[0];
	*code = is_compat ? words[0] >> 32 : words[1];
	return true;
}

/* Strict mode has no program, and we cannot wait for one whose page is absent. */
__hidden int filter_examine(struct task_struct *task, __u32 steps)
{
	const bool is_for_all_threads = announce_to_threads(task);
	__u32 refused = needs_at_stake(task);
	const bool is_strict = (current_class(task) & SYSCALL_CONTROLS_PROCESS) &&
			       task_argument(task, 1) == SECCOMP_MODE_STRICT;
	__u16 length;
	__u64 code;

	if (!is_strict && read_program(task, &code, &length))
		refused = filter_eval(0, code, length, refused, steps);
	return apply(task, refused, is_for_all_threads);
}

__hidden int filter_assume_worst(struct task_struct *task)
{
	announce_to_threads(task);
	return apply(task, THREAD_NEEDS, true);
}

__hidden int filter_recount(struct task_struct *task, __u32 steps)
{
	const __u32 refused = refusals_of_task(task, needs_at_stake(task), steps);

	return refused ? apply(task, refused, true) : 0;
}

__hidden int filter_inherit(const struct task_struct *parent, const struct task_struct *child)
{
	const struct tally *parents = bpf_map_lookup_elem(&filtered, &(__u64){ parent->tgid });
	struct tally tally;

	if (!parents)
		return 0;
	tally = *parents;
	return tally_enter(&filtered, child->tgid, &tally);
}

__hidden bool filter_is_coming(const struct task_struct *task)
{
	const __u32 *count;

	if (task->signal->live.counter == 1)
		return false;
	count = bpf_map_lookup_elem(&announced, &(__u32){ task->tgid });
	return READ_ONCE(overflows) || (count && *count > seccomp_filter_count(task));
}

/* We may learn of an exec late, when the new image has made threads and filters of its own. */
__hidden int filter_forget(const struct task_struct *task)
{
	const bool has_exited = task->flags & PF_EXITING;
	const struct tally *known;

	if (has_exited && task->signal->live.counter)
		return 0;
	if (READ_ONCE(announced_count) && task->signal->live.counter < 2 &&
	    !bpf_map_delete_elem(&announced, &(__u32){ task->tgid }))
		ordered_add(&announced_count, -1);
	if (!READ_ONCE(any_filtered))
		return 0;
	known = bpf_map_lookup_elem(&filtered, &(__u64){ task->tgid });
	if (!known || (!has_exited && known->host.offset == offset_for(task)))
		return 0;
	return tally_leave(&filtered, task->tgid);
}

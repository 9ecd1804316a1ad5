// SPDX-License-Identifier: MIT OR GPL-2.0
/* What a task's seccomp filters would say to its questions. Any doubt is a refusal. */
#include "verdicts.bpf.h"

#include "filter_machine.h"

/* For all the questions together, since nobody else's enrolment succeeds if we are preempted. */
#define MOST_STEPS 65536

struct trial {
	struct machine machine;
	const struct seccomp_filter *filter;
	const struct sock_filter *code;
	__u32 steps_left, verdict;
};

struct hearing {
	struct trial trial;
	const struct call_pattern *questions;
	const struct seccomp_filter *newest;
	__u32 wanted, refused, has_failed;
};

static void begin_filter(struct trial *trial, const struct seccomp_filter *filter)
{
	trial->filter = filter;
	trial->code = BPF_CORE_READ(filter, prog, orig_prog, filter);
	trial->machine.next = 0;
	trial->machine.words[ACCUMULATOR] = trial->machine.words[INDEX] = 0;
}

/* Global, so that the verifier walks it once. */
__noinline int trial_step(struct trial *trial)
{
	const struct seccomp_filter *older;

	if (!trial)
		return 1;
	trial->steps_left--;
	/* This fails if the kernel has not kept the filter's original. */
	if (bpf_probe_read_kernel(&trial->machine.instruction, sizeof(struct sock_filter),
				  trial->code + trial->machine.next))
		trial->verdict = VERDICT_REFUSE;
	else
		trial->verdict = machine_step(&trial->machine);
	if (trial->verdict != VERDICT_ALLOW)
		return trial->verdict != VERDICT_PENDING;
	older = trial->filter;
	if (bpf_core_read(&older, sizeof(void *), &older->prev) || older) {
		begin_filter(trial, older);
		trial->verdict = VERDICT_PENDING;
	}
	return trial->verdict != VERDICT_PENDING;
}

static long next_step(__u32 unused, struct hearing *hearing)
{
	int has_ended = trial_step(&hearing->trial);

	barrier_var(has_ended); /* or the compiler drops the test that the verifier needs */
	return has_ended != 0;
}

/* The kernel notes which calls all the filters allow whatever their arguments. */
static bool is_always_allowed(const struct seccomp_filter *filter, __u32 number)
{
	__u8 bits = 0;

	if (bpf_core_field_exists(filter->cache.allow_native) &&
	    number / 8 < bpf_core_field_size(filter->cache.allow_native))
		bpf_probe_read_kernel(&bits, sizeof(bits),
				      (const __u8 *)filter->cache.allow_native + number / 8);
	return bits >> number % 8 & 1;
}

static long next_question(__u32 index, struct hearing *hearing)
{
	struct trial *trial = &hearing->trial;
	const struct call_pattern *question = &trial->machine.question;

	if (bpf_probe_read_user(&trial->machine.question, sizeof(*question),
				hearing->questions + index)) {
		hearing->has_failed = true;
		return 1;
	}
	if (!(question->needed_by & hearing->wanted & ~hearing->refused) ||
	    is_always_allowed(hearing->newest, question->number))
		return 0;
	begin_filter(trial, hearing->newest);
	trial->verdict = VERDICT_PENDING;
	bpf_loop(trial->steps_left, next_step, hearing, 0);
	if (trial->verdict != VERDICT_ALLOW)
		hearing->refused |= question->needed_by & hearing->wanted;
	return 0;
}

__hidden bool verdicts_find(struct inquiry *inquiry)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct hearing hearing = { .trial = { .machine.arch = inquiry->arch,
					      .steps_left = MOST_STEPS },
				   .questions = (const void *)inquiry->questions,
				   .newest = BPF_CORE_READ(task, seccomp.filter),
				   .wanted = inquiry->wanted };

	if (inquiry->question_count > MOST_QUESTIONS)
		return false;
	if (hearing.newest && hearing.wanted)
		bpf_loop(inquiry->question_count, next_question, &hearing, 0);
	inquiry->refused = hearing.refused;
	return !hearing.has_failed;
}

struct poll_of_threads {
	const struct list_head *head, *node;
	const struct seccomp_filter *own;
	__u16 calls[SHARED_CALLS];
	bool reached_end;
};

static long next_thread(__u32 unused, struct poll_of_threads *poll)
{
	const struct list_head *node = poll->node;
	const struct seccomp_filter *filter;
	const struct task_struct *thread;

	node = BPF_CORE_READ(node, next);
	poll->node = node;
	poll->reached_end = node == poll->head;
	if (!node || poll->reached_end)
		return 1;
	thread = (const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
	filter = BPF_CORE_READ(thread, seccomp.filter);
	for (int i = 0; i < SHARED_CALLS; i++)
		if (filter && filter != poll->own && !is_always_allowed(filter, poll->calls[i]))
			return 1;
	return 0;
}

__hidden bool verdicts_suit_all_threads(const struct inquiry *inquiry)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct signal_struct *process = BPF_CORE_READ(task, signal);
	const struct list_head *head =
		(const void *)process + bpf_core_field_offset(process->thread_head);
	struct poll_of_threads poll = { head, head, .own = BPF_CORE_READ(task, seccomp.filter) };

	__builtin_memcpy(poll.calls, inquiry->shared_calls, sizeof(poll.calls));
	bpf_loop(MAX_SLOTS, next_thread, &poll, 0);
	return poll.reached_end;
}

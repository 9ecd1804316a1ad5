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
	__u32 steps_left;
	__u16 length, verdict;
};

struct hearing {
	struct trial trial;
	const struct call_pattern *questions;
	const struct seccomp_filter *newest;
	__u32 wanted, refused, has_failed;
};

#define WINDOW_LENGTH 64
#define JUMP_IF_EQUAL (BPF_JMP | BPF_JEQ | BPF_K)

/* Part of a filter. The stack has no room for it. */
struct window {
	__u32 is_taken; /* by a task that may have been preempted */
	struct sock_filter code[WINDOW_LENGTH];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct window);
} windows SEC(".maps");

static __always_inline __u32 first_match(const struct window *window, __u64 length, __u32 value)
{
	__u64 next = 0;

	for (int i = 0; i < WINDOW_LENGTH && next < length; i++) {
		const struct sock_filter *it = &window->code[next % WINDOW_LENGTH];

		if (it->code != JUMP_IF_EQUAL || it->k == value)
			break;
		next += 1 + it->jf;
	}
	return next;
}

/*
 * Most of a filter compares the number with one call after another. This short cut follows such a
 * comparison, which has shown the accumulator to be known.
 */
__noinline int trial_skip_mismatches(struct trial *trial)
{
	struct window *window = bpf_map_lookup_elem(&windows, &(__u32){ 0 });
	struct machine *machine;
	__u64 length;

	if (!trial || !window || __sync_lock_test_and_set(&window->is_taken, true))
		return 0;
	machine = &trial->machine;
	length = trial->length - machine->next;
	if (length > WINDOW_LENGTH)
		length = WINDOW_LENGTH;
	if (!bpf_probe_read_kernel(window->code, length * sizeof(*window->code),
				   trial->code + machine->next))
		machine->next += first_match(window, length, machine->words[ACCUMULATOR]);
	WRITE_ONCE(window->is_taken, false);
	return 0;
}

static void begin_filter(struct trial *trial, const struct seccomp_filter *filter)
{
	const struct sock_fprog_kern *program = BPF_CORE_READ(filter, prog, orig_prog);

	trial->filter = filter;
	trial->code = BPF_CORE_READ(program, filter);
	trial->length = BPF_CORE_READ(program, len);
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
	if (has_ended)
		return 1;
	if (hearing->trial.machine.instruction.code == JUMP_IF_EQUAL)
		trial_skip_mismatches(&hearing->trial);
	return 0;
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
	__u32 fewest_filters;
	__u16 calls[SHARED_CALLS];
	bool reached_end;
};

static long next_thread(__u32 unused, struct poll_of_threads *poll)
{
	const struct list_head *node = poll->node;
	const struct seccomp_filter *filter;
	const struct task_struct *thread;
	__u32 count;

	node = BPF_CORE_READ(node, next);
	poll->node = node;
	poll->reached_end = node == poll->head;
	if (!node || poll->reached_end)
		return 1;
	thread = (const void *)node - bpf_core_field_offset(struct task_struct, thread_node);
	filter = BPF_CORE_READ(thread, seccomp.filter);
	/* An exiting thread may have dropped its filters, but it keeps their count. */
	count = BPF_CORE_READ(thread, seccomp.filter_count.counter);
	if (count < poll->fewest_filters)
		poll->fewest_filters = count;
	for (int i = 0; i < SHARED_CALLS; i++)
		if (filter && filter != poll->own && !is_always_allowed(filter, poll->calls[i]))
			return 1;
	return 0;
}

__hidden bool verdicts_suit_all_threads(struct inquiry *inquiry)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct signal_struct *process = BPF_CORE_READ(task, signal);
	const struct list_head *head =
		(const void *)process + bpf_core_field_offset(process->thread_head);
	struct poll_of_threads poll = { head, head, .own = BPF_CORE_READ(task, seccomp.filter),
					.fewest_filters = inquiry->filter_count };

	__builtin_memcpy(poll.calls, inquiry->shared_calls, sizeof(poll.calls));
	bpf_loop(MAX_SLOTS, next_thread, &poll, 0);
	inquiry->fewest_filters = poll.fewest_filters;
	return poll.reached_end && poll.fewest_filters;
}

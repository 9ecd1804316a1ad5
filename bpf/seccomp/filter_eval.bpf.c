// SPDX-License-Identifier: MIT OR GPL-2.0
/* What seccomp filters would say to the rows of needs.h. Any doubt is a refusal. */
#include "filter_eval.bpf.h"

#include "abi/filter_machine.h"

/* For all the questions together, since nobody else's enrolment succeeds if we are preempted. */
#define MOST_STEPS 65536

struct trial {
	struct machine machine;
	const struct seccomp_filter *filter; /* NULL if the code is in user memory */
	const struct sock_filter *code;
	__u32 steps_left;
	__u16 length, verdict;
};

struct hearing {
	struct trial trial;
	const struct seccomp_filter *newest;
	__u32 wanted, refused;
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

static __always_inline long read_code(const struct trial *trial, void *to, __u64 count)
{
	const struct sock_filter *from = trial->code + trial->machine.next;

	return trial->filter ? bpf_probe_read_kernel(to, count * sizeof(*from), from)
			     : bpf_probe_read_user(to, count * sizeof(*from), from);
}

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
	if (!read_code(trial, window->code, length))
		machine->next += first_match(window, length, machine->words[ACCUMULATOR]);
	WRITE_ONCE(window->is_taken, false);
	return 0;
}

static void begin_filter(struct trial *trial, const struct seccomp_filter *filter)
{
	const struct sock_fprog_kern *program = BPF_CORE_READ(filter, prog, orig_prog);

	trial->filter = filter;
	if (filter) {
		trial->code = BPF_CORE_READ(program, filter);
		trial->length = BPF_CORE_READ(program, len);
	}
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
	if (read_code(trial, &trial->machine.instruction, 1))
		trial->verdict = VERDICT_REFUSE;
	else
		trial->verdict = machine_step(&trial->machine);
	if (trial->verdict != VERDICT_ALLOW || !trial->filter)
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
	const struct call_pattern *question = (const void *)element(settings.questions, index);
	struct trial *trial = &hearing->trial;

	if (!(question->needed_by & hearing->wanted & ~hearing->refused) ||
	    is_always_allowed(hearing->newest, question->number))
		return 0;
	trial->machine.question = *question;
	begin_filter(trial, hearing->newest);
	trial->verdict = VERDICT_PENDING;
	bpf_loop(trial->steps_left, next_step, hearing, 0);
	if (trial->verdict != VERDICT_ALLOW)
		hearing->refused |= question->needed_by & hearing->wanted;
	return 0;
}

/* Global, so that the verifier walks it once. */
__noinline int verdicts_find(__u64 filter, __u64 code, __u32 length, __u32 wanted)
{
	struct hearing hearing = { .trial = { .machine.arch = settings.arch,
					      .code = (const void *)code,
					      .length = length,
					      .steps_left = MOST_STEPS },
				   .newest = (const void *)filter,
				   .wanted = wanted };

	bpf_loop(settings.question_count, next_question, &hearing, 0);
	return (int)hearing.refused;
}

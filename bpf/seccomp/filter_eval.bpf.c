// SPDX-License-Identifier: MIT OR GPL-2.0
/* What seccomp filters would say to the rows of required_syscalls.h. Any doubt is a refusal. */
#include "filter_eval.bpf.h"

#include "abi/filter_machine.h"

struct filter_run {
	struct machine machine;
	const struct seccomp_filter *filter; /* NULL if the code is in user memory */
	const struct sock_filter *code;
	__u32 steps_left;
	__u16 length, verdict;
};

struct evaluation {
	struct filter_run run;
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

static __always_inline long read_code(const struct filter_run *run, void *to, __u64 count)
{
	const struct sock_filter *from = run->code + run->machine.next;

	return run->filter ? bpf_probe_read_kernel(to, count * sizeof(*from), from)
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
__noinline int run_skip_mismatches(struct filter_run *run)
{
	struct window *window = bpf_map_lookup_elem(&windows, &(__u32){ 0 });
	struct machine *machine;
	__u64 length;

	if (!run || !window || __sync_lock_test_and_set(&window->is_taken, true))
		return 0;
	machine = &run->machine;
	length = run->length - machine->next;
	if (length > WINDOW_LENGTH)
		length = WINDOW_LENGTH;
	if (!read_code(run, window->code, length))
		machine->next += first_match(window, length, machine->words[ACCUMULATOR]);
	WRITE_ONCE(window->is_taken, false);
	return 0;
}

static void begin_filter(struct filter_run *run, const struct seccomp_filter *filter)
{
	const struct sock_fprog_kern *program = BPF_CORE_READ(filter, prog, orig_prog);

	run->filter = filter;
	if (filter) {
		run->code = BPF_CORE_READ(program, filter);
		run->length = BPF_CORE_READ(program, len);
	}
	run->machine.next = 0;
	run->machine.words[ACCUMULATOR] = run->machine.words[INDEX] = 0;
}

/* Global, so that the verifier walks it once. */
__noinline int run_step(struct filter_run *run)
{
	const struct seccomp_filter *older;

	if (!run)
		return 1;
	run->steps_left--;
	/* This fails if the kernel has not kept the filter's original. */
	if (read_code(run, &run->machine.instruction, 1))
		run->verdict = VERDICT_REFUSE;
	else
		run->verdict = machine_step(&run->machine);
	if (run->verdict != VERDICT_ALLOW || !run->filter)
		return run->verdict != VERDICT_PENDING;
	older = run->filter;
	if (bpf_core_read(&older, sizeof(void *), &older->prev) || older) {
		begin_filter(run, older);
		run->verdict = VERDICT_PENDING;
	}
	return run->verdict != VERDICT_PENDING;
}

static long next_step(__u32 unused, struct evaluation *eval)
{
	int has_ended = run_step(&eval->run);

	barrier_var(has_ended); /* or the compiler drops the test that the verifier needs */
	if (has_ended)
		return 1;
	if (eval->run.machine.instruction.code == JUMP_IF_EQUAL)
		run_skip_mismatches(&eval->run);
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

static long next_call(__u32 index, struct evaluation *eval)
{
	const struct call_pattern *call = (const void *)element(settings.required_syscalls, index);
	struct filter_run *run = &eval->run;

	if (!(call->needed_by & eval->wanted & ~eval->refused) ||
	    is_always_allowed(eval->newest, call->number))
		return 0;
	run->machine.call = *call;
	begin_filter(run, eval->newest);
	run->verdict = VERDICT_PENDING;
	bpf_loop(run->steps_left, next_step, eval, 0);
	if (run->verdict != VERDICT_ALLOW)
		eval->refused |= call->needed_by & eval->wanted;
	return 0;
}

/* Global, so that the verifier walks it once. */
__noinline int filter_eval(__u64 filter, __u64 code, __u32 length, __u32 wanted, __u32 steps)
{
	struct evaluation eval = { .run = { .machine.arch = settings.arch,
					    .code = (const void *)code,
					    .length = length,
					    .steps_left = steps },
				   .newest = (const void *)filter,
				   .wanted = wanted };

	bpf_loop(settings.required_count, next_call, &eval, 0);
	return (int)eval.refused;
}

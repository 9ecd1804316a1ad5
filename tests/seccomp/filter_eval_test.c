// SPDX-License-Identifier: MIT
/* Generated seccomp filters: what we make of them, against what the kernel does. */
#include <linux/audit.h>

#include "../support/random_filters.h"
#include "../support/tables.h"
#include "abi/filter_machine.h"
#include "query.h"

#define PATTERNS 32
#define SAMPLES 4
#define ROUNDS 600
#define EVERY_NEED (~0U)

/* One stack of filters, some required_syscalls, and what each side says to them. */
static struct trial {
	struct recipe recipes[MOST_FILTERS];
	unsigned int filters;
	struct call_pattern patterns[PATTERNS];
	struct refusals {
		unsigned int of_patterns, of_rows;
	} kernels;
	/* The daemon's, of the rows: as the filters come, and once they are there. */
	unsigned int of_later, of_inherited;
	bool has_kept_its_slot;
} * trial;

static void install_trial(enum purpose purpose)
{
	static struct filter filter;

	for (unsigned int i = 0; i < trial->filters; i++) {
		generate(&filter, trial->recipes[i], purpose);
		CHECK_EQ(install_inline(&filter, 0), 0);
	}
}

static unsigned int kernel_refuses(const struct call_pattern *patterns, size_t count)
{
	unsigned int refused = 0;

	for (const struct call_pattern *at = patterns; at < patterns + count; at++)
		for (int sample = 0; sample < SAMPLES; sample++) {
			long args[KNOWN_ARGUMENTS];

			for (int i = 0; i < KNOWN_ARGUMENTS; i++)
				args[i] = at->args[i] == ANY ? (int)some_value(&seed) : at->args[i];
			if (sys(at->number, args[0], args[1], args[2], args[3], some_value(&seed),
				ON_TRIAL) != -ENOSYS)
				refused |= at->needed_by;
		}
	return refused;
}

static void ask_the_kernel(void)
{
	install_trial(ORACLE);
	trial->kernels = (struct refusals){ kernel_refuses(trial->patterns, PATTERNS),
					    kernel_refuses(rows, ARRAY_SIZE(rows)) };
	sys(SYS_exit_group, 0); /* libc might leave ON_TRIAL in its register */
}

static const struct table *host_table;

/* The library would not, in a fork group whose filters have refused enrolment. */
static struct enrol_reply enrol_by_hand(void)
{
	struct enrol_request request = { .key = { 1, 2 },
					 .password = host_table->header.password,
					 .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
					 .watched_fd = NO_WATCH };

	for (int tries = 0;; tries++) {
		struct tagged_reply tagged;

		CHECK_THAT(tries, <, MANY_CALLS);
		request.key[0] += sys(SYS_getpid) * MANY_CALLS;
		sys(SYS_wait4, ENROL_PID, 0, WNOHANG, 0, &request);
		tagged = host_table->header.replies[0];
		if (tagged.tag == reply_tag(&tagged, request.key) && !tagged.reply.result)
			return tagged.reply;
		sys(SYS_sched_yield);
	}
}

/* Where a hook may have been skipped, the daemon revokes the slot, and examines nothing. */
static void ask_the_daemon(void)
{
	const struct enrol_reply enrolment = enrol_by_hand();
	const struct slot *slot = &host_table->slots[enrolment.slot];
	struct connect_query query = { .wanted = EVERY_NEED };

	install_trial(AS_IT_IS);
	trial->of_later = table_load(&slot->refused);
	trial->has_kept_its_slot = slot_generation(slot) == enrolment.generation;
	CHECK_EQ(query_daemon(&query), ENROL_OK);
	CHECK(query.has_filter);
	trial->of_inherited = query.refused;
	sys(SYS_exit_group, 0);
}

static unsigned int patterns_refused_by(const struct filter *filter)
{
	unsigned int refused = 0;

	for (int i = 0; i < PATTERNS; i++) {
		struct machine machine = { trial->patterns[i], .arch = ARCH_AUDIT };
		enum verdict verdict;

		do {
			CHECK_THAT(machine.next, <, filter->length);
			machine.instruction = filter->code[machine.next];
			verdict = machine_step(&machine);
		} while (verdict == VERDICT_PENDING);
		refused |= verdict == VERDICT_ALLOW ? 0 : trial->patterns[i].needed_by;
	}
	return refused;
}

static struct refusals ask_the_machine(void)
{
	static struct filter filter;
	struct refusals refused = { 0 };

	for (unsigned int i = 0; i < trial->filters; i++) {
		generate(&filter, trial->recipes[i], AS_IT_IS);
		refused.of_patterns |= patterns_refused_by(&filter);
		refused.of_rows |=
			refusals_of(&(struct sock_fprog){ filter.length, filter.code }, EVERY_NEED);
	}
	return refused;
}

/* Returns how many arguments its filters look at. */
static unsigned int invent_trial(int round)
{
	static const unsigned int choices[] = { 0, KNOWN_ARGUMENTS, KNOWN_ARGUMENTS,
						ALL_ARGUMENTS };
	const unsigned int arguments = choices[round % ARRAY_SIZE(choices)];

	trial->filters = 1 + pick(&seed, MOST_FILTERS);
	for (unsigned int i = 0; i < trial->filters; i++)
		trial->recipes[i] =
			(struct recipe){ rand_r(&seed), ARRAY_SIZE(rows), arguments, true };
	for (unsigned int i = 0; i < PATTERNS; i++) {
		trial->patterns[i] =
			(struct call_pattern){ 1U << i, .number = PICK(&seed, rows).number };
		for (int k = 0; k < KNOWN_ARGUMENTS; k++)
			trial->patterns[i].args[k] = (__s32)some_value(&seed);
	}
	return arguments;
}

static void prepare(void)
{
	seed = test_seed();
	trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	CHECK(trial != MAP_FAILED);
}

TEST(the_machine_agrees_with_the_kernel)
{
	int refusals = 0;

	prepare();
	for (int round = 0; round < ROUNDS; round++) {
		const unsigned int seen = invent_trial(round);
		const struct refusals machines = ask_the_machine();

		finish(start_fork(ask_the_kernel));
		CHECK_EQ(trial->kernels.of_rows & ~machines.of_rows, 0);
		CHECK_EQ(trial->kernels.of_patterns & ~machines.of_patterns, 0);
		/* With nothing unknown there is no doubt. */
		if (seen <= KNOWN_ARGUMENTS)
			CHECK_EQ(machines.of_patterns, trial->kernels.of_patterns);
		if (!seen)
			CHECK_EQ(machines.of_rows, trial->kernels.of_rows);
		refusals += __builtin_popcount(trial->kernels.of_patterns);
	}
	CHECK_THAT(refusals, >, ROUNDS / 2);
}

TEST(the_daemon_agrees_with_the_machine_on_inherited_and_later_filters)
{
	int compared = 0;

	prepare();
	host_table = map_table(open_pin(PUBLIC_TABLE));
	for (int round = 0; round < ROUNDS; round++) {
		unsigned int expected;

		invent_trial(round);
		expected = ask_the_machine().of_rows;
		finish(start_fork(ask_the_daemon));
		CHECK_EQ(trial->of_inherited, expected);
		if (trial->has_kept_its_slot)
			CHECK_EQ(trial->of_later, expected & THREAD_NEEDS);
		compared += trial->has_kept_its_slot && trial->of_later;
	}
	CHECK_THAT(compared, >, ROUNDS / 4);
}

static void expect_refusal_of_getppid(struct filter *filter)
{
	struct connect_query query = { .wanted = NEED_getpid | NEED_getppid };

	CHECK_EQ(refusals_of(&(struct sock_fprog){ filter->length, filter->code }, query.wanted),
		 NEED_getppid);
	CHECK_EQ(install_inline(filter, 0), 0);
	CHECK_EQ(query_daemon(&query), ENROL_OK);
	CHECK_EQ(query.refused, NEED_getppid);
}

TEST(a_division_by_zero_is_a_refusal)
{
	static struct filter filter;

	emit_load(&filter, NUMBER_AT);
	emit(&filter, BPF_ALU | BPF_SUB | BPF_K, SYS_getppid);
	emit(&filter, BPF_MISC | BPF_TAX, 0);
	emit(&filter, BPF_ALU | BPF_DIV | BPF_X, 0);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	expect_refusal_of_getppid(&filter);
}

TEST(an_action_that_comes_from_an_unknown_argument_is_a_refusal)
{
	static struct filter filter;

	emit_load(&filter, NUMBER_AT);
	emit_jump(&filter, BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	emit_load(&filter, ARGUMENT_AT(0));
	emit(&filter, BPF_ALU | BPF_XOR | BPF_K, SECCOMP_RET_ALLOW);
	emit(&filter, BPF_RET | BPF_A, 0);
	expect_refusal_of_getppid(&filter);
}

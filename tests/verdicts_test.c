// SPDX-License-Identifier: MIT
/* Generated seccomp filters: what we make of them, against what the kernel does. */
#include <linux/audit.h>

#include "filter_machine.h"
#include "inquire.h"
#include "support/broker.h"

#define MOST_FILTERS 3
#define MOST_THREADS 3
#define LONGEST_BLOCK 12
#define PATTERNS 32
#define SAMPLES 4
#define EVERY_NEED 0x7fffffffU
#define ALL_ARGUMENTS 6

/* The oracle's filters judge only the calls that have this sixth argument. */
#define ON_TRIAL 0x7e57ca11
#define WOULD_REFUSE 1000

#define ROW(needs, name, ...) { needs, SYS_##name, { __VA_ARGS__ } },
#define ANSWER_ROW(name, group, kind) ALWAYS(ROW, NEED_##name, name)
#define ONE_MORE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */

static const struct call_pattern rows[] = { FOR_EACH_IDENTITY_CALL(
	ANSWER_ROW) FOR_EACH_LIBRARY_NEED(ROW) FOR_EACH_RAW_NEED(ROW) };

#define ID_ROWS (0 FOR_EACH_IDENTITY_CALL(ONE_MORE))
#define CORE_ROWS (ID_ROWS FOR_EACH_CORE_NEED(ONE_MORE))

/* What a filter is made from. The same recipe gives the same decisions for any purpose. */
struct recipe {
	unsigned int seed;
	unsigned int rows;	/* its rules are about so many of the first rows */
	unsigned int arguments; /* it may look at so many */
	bool has_id_arguments;	/* even in the calls that return an id */
};

enum purpose {
	AS_IT_IS,
	/* Nothing that we answer is fatal, so that the answers can be compared. */
	SURVIVABLE,
	/* That, and whatever else it refuses kills, so that no attempt goes unnoticed. */
	HARSH,
	/* Runs no call: it fails with WOULD_REFUSE, or for want of a tracer. */
	ORACLE
};

struct generator {
	struct filter *filter;
	enum purpose purpose;
	unsigned int seed, arguments;
	bool is_for_id;
};

static unsigned int seed;

static unsigned int pick(unsigned int *state, unsigned int choices)
{
	return rand_r(state) % choices;
}

#define PICK(state, array) ((array)[pick(state, ARRAY_SIZE(array))])

/* Often a value that our own calls have, so that comparisons go both ways. */
static __u32 some_value(unsigned int *state)
{
	const __s32 known = PICK(state, rows).args[pick(state, KNOWN_ARGUMENTS)];

	if (known != ANY && pick(state, 4))
		return known;
	return pick(state, 2) ? pick(state, 40) - 4 : (__u32)rand_r(state) << 1 | 1;
}

static __u32 action_for(const struct generator *generator, __u32 action)
{
	const __u32 kind = action & SECCOMP_RET_ACTION_FULL;
	const bool is_fatal = (__s32)kind < (__s32)SECCOMP_RET_ERRNO;

	if (generator->purpose == ORACLE)
		return kind == SECCOMP_RET_ALLOW ? SECCOMP_RET_TRACE
						 : SECCOMP_RET_ERRNO | WOULD_REFUSE;
	if (generator->purpose == AS_IT_IS || kind == SECCOMP_RET_ALLOW)
		return action;
	if (generator->is_for_id)
		return is_fatal ? SECCOMP_RET_ERRNO | EDOM : action;
	return generator->purpose == HARSH ? SECCOMP_RET_KILL_PROCESS : action;
}

static __u32 some_action(struct generator *generator)
{
	static const __u32 refusals[] = {
		SECCOMP_RET_KILL_PROCESS,  SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP,
		SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ERRNO,	    SECCOMP_RET_USER_NOTIF,
		SECCOMP_RET_TRACE,	   SECCOMP_RET_LOG,
	};
	const __u32 refusal = PICK(&generator->seed, refusals);
	const __u32 allowance = SECCOMP_RET_ALLOW | pick(&generator->seed, 2);

	return action_for(generator, pick(&generator->seed, 2) ? refusal : allowance);
}

static __u32 some_offset(struct generator *generator)
{
	const unsigned int word = pick(&generator->seed, 4 + 2 * generator->arguments);
	const bool is_address = word == 2 || word == 3;
	/* The library's syscall and the test's come from different addresses. */
	const bool sees_address = generator->arguments == ALL_ARGUMENTS && !generator->is_for_id;

	return sizeof(__u32) * (is_address && !sees_address ? 0 : word);
}

/* One instruction, which may skip as many as @room. */
static void emit_some_step(struct generator *generator, unsigned int room)
{
	static const __u16 sums[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR };
	static const __u16 shifts[] = { BPF_LSH, BPF_RSH };
	static const __u16 tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const __u16 with_a_value[] = { BPF_LD | BPF_IMM, BPF_LDX | BPF_IMM };
	static const __u16 with_a_cell[] = { BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM };
	static const __u16 plain[] = { BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG,
				       BPF_LD | BPF_W | BPF_LEN, BPF_LDX | BPF_W | BPF_LEN };
	unsigned int *state = &generator->seed;
	struct filter *filter = generator->filter;
	const __u16 source = pick(state, 3) ? BPF_K : BPF_X;
	const __u32 value = some_value(state);
	const __u8 near = pick(state, room + 1), far = pick(state, room + 1);

	switch (pick(state, 12)) {
	case 0:
	case 1:
		return emit_load(filter, some_offset(generator));
	case 2:
		return emit(filter, PICK(state, with_a_value), value);
	case 3:
		return emit(filter, PICK(state, with_a_cell), value % 2 * (BPF_MEMWORDS - 1));
	case 4:
		return emit(filter, PICK(state, plain), 0);
	case 5:
	case 6:
		return emit(filter, BPF_ALU | PICK(state, sums) | source, value);
	case 7:
		return emit(filter, BPF_ALU | PICK(state, shifts) | BPF_K, value % 32);
	case 8:
		return emit(filter, BPF_ALU | BPF_DIV | BPF_K, value ?: 3);
	case 9:
		return emit(filter, BPF_JMP | BPF_JA, near);
	default:
		return emit_jump(filter, BPF_JMP | PICK(state, tests) | source, value, near, far);
	}
}

/* Instructions that are defined only for some values of the index. */
static void emit_step_by_index(struct generator *generator)
{
	static const __u16 operations[] = { BPF_DIV, BPF_LSH, BPF_RSH };

	emit(generator->filter, BPF_LDX | BPF_IMM, 1 + pick(&generator->seed, 31));
	emit(generator->filter, BPF_ALU | PICK(&generator->seed, operations) | BPF_X, 0);
}

/* Computes something, and lets a bit of it choose between two actions. */
static void emit_block(struct generator *generator)
{
	unsigned int *state = &generator->seed;
	struct filter *filter = generator->filter;

	/* The kernel wants a cell set before it is read. */
	emit(filter, BPF_ST, 0);
	emit(filter, BPF_STX, BPF_MEMWORDS - 1);
	emit_load(filter, some_offset(generator));
	if (!pick(state, 4))
		emit_step_by_index(generator);
	for (unsigned int left = pick(state, LONGEST_BLOCK); left--;)
		emit_some_step(generator, left);
	emit_jump(filter, BPF_JMP | BPF_JSET | BPF_K, 1U << pick(state, pick(state, 2) ? 4 : 32), 0,
		  1);
	emit_return(filter, some_action(generator));
	emit(filter, BPF_LD | BPF_IMM, some_action(generator));
	emit(filter, BPF_RET | BPF_A, 0);
}

/* The loader has needed the first three, and the test itself needs the rest. */
static bool is_spared(int number)
{
	return number == SYS_openat || number == SYS_read || number == SYS_close ||
	       number == SYS_exit || number == SYS_rt_sigreturn;
}

/* Returns the needs that its rules are about. */
static unsigned int generate(struct filter *filter, struct recipe recipe, enum purpose purpose)
{
	struct generator generator = { filter, purpose, .seed = recipe.seed };
	unsigned int touched = 0;

	filter->length = 0;
	if (purpose == ORACLE) {
		emit_load(filter, ARGUMENT_AT(5));
		emit_jump(filter, BPF_JMP | BPF_JEQ | BPF_K, ON_TRIAL, 1, 0);
		emit_return(filter, SECCOMP_RET_ALLOW);
	}
	emit_load(filter, NUMBER_AT);
	for (unsigned int rules = 1 + pick(&generator.seed, recipe.rows / 10); rules--;) {
		const unsigned int row = pick(&generator.seed, recipe.rows);
		const unsigned short test = filter->length;

		if (is_spared(rows[row].number))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
			touched |= rows[i].number == rows[row].number ? rows[i].needed_by : 0;
		generator.is_for_id = row < ID_ROWS;
		generator.arguments =
			generator.is_for_id && !recipe.has_id_arguments ? 0 : recipe.arguments;
		emit(filter, BPF_JMP | BPF_JEQ | BPF_K, rows[row].number);
		emit_block(&generator);
		filter->code[test].jf = filter->length - test - 1;
	}
	emit_return(filter, action_for(&generator, SECCOMP_RET_ALLOW));
	return touched;
}

/* One stack of filters, some questions, and what each side says to them. */
static struct trial {
	struct recipe recipes[MOST_FILTERS];
	unsigned int filters;
	struct call_pattern patterns[PATTERNS];
	struct refusals {
		unsigned int of_patterns, of_rows;
	} kernels, daemons;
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

static void ask_the_daemon(void)
{
	struct inquiry of_rows = inquiry_about(EVERY_NEED), of_patterns = of_rows;
	const long fd = open_as_the_loader_does(INQUIRY_PIN);

	of_patterns.questions = (uintptr_t)trial->patterns;
	of_patterns.question_count = PATTERNS;
	of_patterns.wanted = ~0U;
	CHECK(trial->patterns[0].needed_by); /* which maps the page */
	install_trial(AS_IT_IS);
	CHECK_EQ(inquire(fd, &of_rows), ENROL_OK);
	CHECK_EQ(inquire(fd, &of_patterns), ENROL_OK);
	CHECK_EQ(of_rows.filter_count, trial->filters);
	trial->daemons = (struct refusals){ of_patterns.refused, of_rows.refused };
}

static unsigned int library_refuses(void)
{
	static struct filter filter;
	unsigned int refused = 0;

	for (unsigned int i = 0; i < trial->filters; i++) {
		generate(&filter, trial->recipes[i], AS_IT_IS);
		refused |=
			refusals_of(&(struct sock_fprog){ filter.length, filter.code }, EVERY_NEED);
	}
	return refused;
}

static void invent_trial(unsigned int arguments)
{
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
}

static void *shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

TEST(both_interpreters_agree_with_the_kernel)
{
	static const unsigned int arguments[] = { 0, KNOWN_ARGUMENTS, KNOWN_ARGUMENTS,
						  ALL_ARGUMENTS };
	int refusals = 0;

	seed = test_seed();
	trial = shared(sizeof(*trial));
	for (int round = 0; round < 600; round++) {
		const unsigned int seen = arguments[round % ARRAY_SIZE(arguments)];

		invent_trial(seen);
		finish(start_fork(ask_the_kernel));
		finish(start_fork(ask_the_daemon));
		CHECK_EQ(library_refuses(), trial->daemons.of_rows);
		CHECK_EQ(trial->kernels.of_rows & ~trial->daemons.of_rows, 0);
		CHECK_EQ(trial->kernels.of_patterns & ~trial->daemons.of_patterns, 0);
		/* With nothing unknown there is no doubt. */
		if (seen <= KNOWN_ARGUMENTS)
			CHECK_EQ(trial->daemons.of_patterns, trial->kernels.of_patterns);
		if (!seen)
			CHECK_EQ(trial->daemons.of_rows, trial->kernels.of_rows);
		refusals += __builtin_popcount(trial->kernels.of_patterns);
	}
	CHECK_THAT(refusals, >, 300);
}

static void expect_refusal_of_getppid(struct filter *filter)
{
	struct inquiry inquiry = inquiry_about(NEED_getpid | NEED_getppid);

	CHECK_EQ(refusals_of(&(struct sock_fprog){ filter->length, filter->code }, inquiry.wanted),
		 NEED_getppid);
	CHECK_EQ(install_inline(filter, 0), 0);
	CHECK_EQ(inquire(open_as_the_loader_does(INQUIRY_PIN), &inquiry), ENROL_OK);
	CHECK_EQ(inquiry.refused, NEED_getppid);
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

/* A process whose threads have some filters in common, and may each have one more. */
static struct client {
	struct recipe common[MOST_FILTERS], own[MOST_THREADS];
	unsigned int filters, threads;
	enum purpose purpose;
	bool has_id_arguments;
	unsigned int touched, started, running, confined, ready, done, bypassed;
} * client;

static void install_recipe(struct recipe recipe, unsigned int flags)
{
	struct filter filter;

	__atomic_or_fetch(&client->touched, generate(&filter, recipe, client->purpose),
			  __ATOMIC_SEQ_CST);
	CHECK_EQ(install_inline(&filter, flags), 0);
}

static void wait_for_all(unsigned int *count)
{
	__atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(count, __ATOMIC_SEQ_CST) < client->threads)
		sys(SYS_sched_yield);
}

/* Returns whether the library's call is proven to have made no syscall. */
static bool compare_by_number(int number)
{
	const bool has_arguments = number == SYS_getresuid || number == SYS_getresgid;
	uid_t ids[3], truth[3];
	uid_t *a = has_arguments ? ids : NULL, *b = a ? a + 1 : NULL, *c = a ? a + 2 : NULL;
	long expected, got, result;
	struct spy_cell *cell;
	bool is_bypassed;

	memset(ids, -1, sizeof(ids));
	expected = sys(number, a, b, c);
	memcpy(truth, ids, sizeof(ids));
	memset(ids, -1, sizeof(ids));
	cell = spy_begin();
	result = syscall(number, a, b, c, 0L, 0L, 0L);
	got = result == -1 ? -errno : result;
	is_bypassed = spy_proves_bypass(cell);
	CHECK_EQ(got, expected);
	CHECK_EQ(memcmp(ids, truth, sizeof(ids)), 0);
	return is_bypassed;
}

#define COMPARE_BY_NAME(name, group, kind) CHECK_EQ((int)name(), (int)sys(SYS_##name));

/* The first thread to get here may be kept waiting by the broker, and the others by that one. */
static void expect_row_bypassed(const struct call_pattern *row)
{
	uid_t id;

	for (int tries = 0; !compare_by_number(row->number); tries++) {
		CHECK_THAT(tries, <, 1000);
		for (int i = 0; i < tries * 10; i++)
			syscall(row->number, &id, &id, &id);
		sys(SYS_sched_yield);
	}
	__atomic_add_fetch(&client->bypassed, 1, __ATOMIC_RELAXED);
}

static void be_a_thread(void)
{
	const unsigned int index = __atomic_fetch_add(&client->started, 1, __ATOMIC_RELAXED);

	/* Only now, since libc makes a thread with calls that may be refused. */
	wait_for_all(&client->running);
	for (unsigned int i = 0; !index && i < client->filters; i++)
		install_recipe(client->common[i], SECCOMP_FILTER_FLAG_TSYNC);
	wait_for_all(&client->confined);
	if (client->own[index].rows)
		install_recipe(client->own[index], 0);
	wait_for_all(&client->ready);
	for (const struct call_pattern *row = rows; row < rows + ID_ROWS; row++) {
		compare_by_number(row->number);
		if (!(client->touched & (row->needed_by | NEED_TABLE | NEED_BROKER)))
			expect_row_bypassed(row);
	}
	/* libc leaves whatever it likes in the registers of the arguments. */
	if (!client->has_id_arguments) {
		FOR_EACH_ID_CALL(COMPARE_BY_NAME)
	}
	wait_for_all(&client->done);
	sys(SYS_exit, 0); /* past libc, for the same reason */
}

static void be_a_client(void)
{
	for (unsigned int i = 1; i < client->threads; i++)
		start_thread(be_a_thread);
	be_a_thread();
}

static struct recipe invent_recipe(void)
{
	return (struct recipe){ rand_r(&seed), CORE_ROWS, pick(&seed, ALL_ARGUMENTS + 1),
				client->has_id_arguments };
}

TEST(a_client_survives_any_filter_and_gives_its_answers)
{
	unsigned int bypassed = 0;

	seed = test_seed();
	client = shared(sizeof(*client));
	start_broker();
	for (int round = 0; round < 400; round++) {
		*client = (struct client){ .purpose = round % 2 ? HARSH : SURVIVABLE,
					   .has_id_arguments = round % 3 };
		client->filters = pick(&seed, MOST_FILTERS);
		client->threads = 1 + pick(&seed, MOST_THREADS);
		for (unsigned int i = 0; i < client->filters; i++)
			client->common[i] = invent_recipe();
		/* If the first caller has no filter, the process stands aside for any other's. */
		for (unsigned int i = 0; i < client->threads; i++)
			if (!client->filters || pick(&seed, 2))
				client->own[i] = invent_recipe();
		finish(start_fork(be_a_client));
		CHECK_EQ(client->done, client->threads);
		bypassed += client->bypassed;
	}
	CHECK_THAT(bypassed, >, 400);
}

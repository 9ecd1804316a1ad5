/* Seccomp filters from a seed, whose rules are about the calls in required_syscalls.h. */
#ifndef BYSYSCALL_TEST_RANDOM_FILTERS_H
#define BYSYSCALL_TEST_RANDOM_FILTERS_H

#include "filters.h"
#include "required_syscalls.h"
#include "test.h"

#define MOST_FILTERS 3
#define LONGEST_BLOCK 12
#define ALL_ARGUMENTS 6

/* The oracle's filters judge only the calls that have this sixth argument. */
#define ON_TRIAL 0x7e57ca11
#define WOULD_REFUSE 1000

#define ROW(needs, name, ...) { needs, SYS_##name, { __VA_ARGS__ } },
#define ANSWER_ROW(name, group, kind) ALWAYS(ROW, NEED_##name, name)
#define ONE_MORE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */

static const struct call_pattern rows[] = { FOR_EACH_IDENTITY_CALL(
	ANSWER_ROW) FOR_EACH_LIBRARY_SYSCALL(ROW) FOR_EACH_RAW_SYSCALL(ROW) };

#define ID_ROWS (0 FOR_EACH_IDENTITY_CALL(ONE_MORE))
#define CORE_ROWS (ID_ROWS FOR_EACH_CORE_SYSCALL(ONE_MORE))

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

static inline unsigned int pick(unsigned int *state, unsigned int choices)
{
	return rand_r(state) % choices;
}

#define PICK(state, array) ((array)[pick(state, ARRAY_SIZE(array))])

/* Often a value that our own calls have, so that comparisons go both ways. */
static inline __u32 some_value(unsigned int *state)
{
	const __s32 known = PICK(state, rows).args[pick(state, KNOWN_ARGUMENTS)];

	if (known != ANY && pick(state, 4))
		return known;
	return pick(state, 2) ? pick(state, 40) - 4 : (__u32)rand_r(state) << 1 | 1;
}

static inline __u32 action_for(const struct generator *generator, __u32 action)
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

static inline __u32 some_action(struct generator *generator)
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

static inline __u32 some_offset(struct generator *generator)
{
	const unsigned int word = pick(&generator->seed, 4 + 2 * generator->arguments);
	const bool is_address = word == 2 || word == 3;
	/* The library's syscall and the test's come from different addresses. */
	const bool sees_address = generator->arguments == ALL_ARGUMENTS && !generator->is_for_id;

	return sizeof(__u32) * (is_address && !sees_address ? 0 : word);
}

/* One instruction, which may skip as many as @room. */
static inline void emit_some_step(struct generator *generator, unsigned int room)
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
static inline void emit_step_by_index(struct generator *generator)
{
	static const __u16 operations[] = { BPF_DIV, BPF_LSH, BPF_RSH };

	emit(generator->filter, BPF_LDX | BPF_IMM, 1 + pick(&generator->seed, 31));
	emit(generator->filter, BPF_ALU | PICK(&generator->seed, operations) | BPF_X, 0);
}

/* Computes something, and lets a bit of it choose between two actions. */
static inline void emit_block(struct generator *generator)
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
static inline bool is_spared(int number)
{
	return number == SYS_openat || number == SYS_read || number == SYS_close ||
	       number == SYS_exit || number == SYS_rt_sigreturn;
}

/* Returns the needs that its rules are about. */
static inline unsigned int generate(struct filter *filter, struct recipe recipe,
				    enum purpose purpose)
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

#endif

// SPDX-License-Identifier: MIT
/* --raw: answers from the daemon's table. It revokes a slot whenever a second task has its TLS. */
#include "core/calls/buffers.h"
#include "core/calls/cpu_sample.h"
#include "core/calls/fallback.h"
#include "core/calls/identity.h"
#include "core/connect/enrol.h"
#include "core/options.h"
#include "threads.h"

static clock_function *vdso_clock;

static ALWAYS_INLINE struct state *current_state(const struct frame *frame)
{
	struct state **guess = &guesses[hash_of((uintptr_t)frame) % GUESSES];
	struct state *state = __atomic_load_n(guess, __ATOMIC_ACQUIRE);

	if (likely(state && state->thread.thread_pointer == current_tls()))
		return state;
	state = state_of(current_tls());
	__atomic_store_n(guess, state, __ATOMIC_RELEASE);
	return state;
}

/* For a CPU clock the vDSO would make the syscall that we have patched. */
static ALWAYS_INLINE uint64_t read_kernels_clock(clockid_t clock)
{
	struct timespec time = { 0 };

	if (clock == CLOCK_MONOTONIC)
		vdso_clock(clock, &time);
	else
		sys(SYS_clock_gettime, clock, &time);
	return nanoseconds(&time);
}

uint64_t lease_time(void)
{
	struct timespec now = { 0 };

	if (vdso_clock)
		vdso_clock(LEASE_CLOCK, &now);
	return lease_milliseconds(now);
}

static ALWAYS_INLINE struct clocks clocks_of(struct state *state)
{
	return (struct clocks){ &state->thread, &state->keeper, read_kernels_clock };
}

static NOINLINE uint64_t renew_sample(struct state *state)
{
	sample_begin(clocks_of(state), &state->sample, SCOPE_THREAD);
	return sample_finish(clocks_of(state), &state->sample, SCOPE_THREAD,
			     read_kernels_clock(CLOCK_THREAD_CPUTIME_ID));
}

static ALWAYS_INLINE bool read_clock_into(struct state *state, const uint64_t *gate,
					  struct bysyscall_call *call)
{
	uint64_t total;

	if (!thread_may(&state->thread, NEED_CPUTIME, gate) ||
	    !(LOAD(table->header.groups) & GROUP_CPUTIME))
		return false;
	if (!sample_read(clocks_of(state), &state->sample, SCOPE_THREAD, gate, &total))
		total = renew_sample(state);
	give_timespec((struct timespec *)call->args[1], total);
	return true;
}

/* Without vector registers it takes several loads, so look twice for a handler's set*id. */
static ALWAYS_INLINE bool read_set_into(const struct state *state, enum call which,
					const uint64_t *gate, struct bysyscall_call *call)
{
	const struct slot *slot;
	uint64_t key = thread_begin(&state->thread, &slot);
	const stored_id *ids = locate_id_set(slot, which)->ids;
	stored_id real = table_load(&ids[ID_REAL]), effective = table_load(&ids[ID_EFFECTIVE]);
	stored_id saved = table_load(&ids[ID_SAVED]);

	if (!real || !effective || !saved || table_load(&ids[ID_REAL]) != real ||
	    table_load(&ids[ID_EFFECTIVE]) != effective || !read_valid(key, slot, gate))
		return false;
	*(__u32 *)call->args[ID_REAL] = ID_LOAD(real);
	*(__u32 *)call->args[ID_EFFECTIVE] = ID_LOAD(effective);
	*(__u32 *)call->args[ID_SAVED] = ID_LOAD(saved);
	return true;
}

#define IS_THIS_CALL(name, group, kind) || which == CALL_##name

static ALWAYS_INLINE bool gives_id_set(enum call which)
{
	return false FOR_EACH_ID_SET_CALL(IS_THIS_CALL);
}

static ALWAYS_INLINE bool read_into(struct state *state, enum call which, const uint64_t *gate,
				    struct bysyscall_call *call)
{
	__u32 id = 0;
	bool known;

	if (which == CALL_clock_gettime)
		known = read_clock_into(state, gate, call);
	else if (gives_id_set(which))
		known = read_set_into(state, which, gate, call);
	else
		known = read_id(&state->thread, which, gate, &id);
	call->result = id;
	return known;
}

/* The high-water mark is another task's, if this is a forked child or a new thread in old TLS. */
static void check_keeper(struct state *state)
{
	if (state->keepers_tid != state->thread.tid || state->keeper.epoch != LOAD(process.epoch))
		state->keeper = (struct timekeeper){ .epoch = LOAD(process.epoch) };
	state->keepers_tid = state->thread.tid;
}

static bool read_for_core(struct thread *thread, enum call which, void *call)
{
	check_keeper((struct state *)thread);
	return read_into((struct state *)thread, which, &process.epoch, call);
}

#define CALL_ENTRY(name, group, kind) [CALL_##name] = SYS_##name,
static const int number_of[] = { FOR_EACH_CALL(CALL_ENTRY) };

/* Our answer is in @call, and its buffers. The tracer's takes its place. */
static void ask_tracer(struct state *state, enum call which, struct bysyscall_call *call)
{
	const long ours = call->result;
	__u32 ids[ID_ROLES] = { 0 };
	bool agrees;

	for (int role = 0; role < ID_ROLES && gives_id_set(which); role++)
		ids[role] = *(__u32 *)call->args[role];
	call->result = make_call(call);
	agrees = call->result == ours;
	for (int role = 0; role < ID_ROLES && gives_id_set(which); role++)
		agrees &= ids[role] == *(__u32 *)call->args[role];
	note_tracers_answer(&state->thread, which, agrees);
}

static void enrol_in_context(struct frame *frame)
{
	struct state *state = state_for(program_tls);
	enum call which = 0;
	enum reason failure;

	if (!state)
		return;
	while (number_of[which] != (int)frame->call.number)
		which++;
	failure = read_or_enrol(&state->thread, BY_NUMBER, which, read_for_core, &frame->call);
	check_keeper(state);
	count_call(which, failure);
	if (failure == REASON_TRACED)
		ask_tracer(state, which, &frame->call);
	if (!failure || failure == REASON_TRACED)
		frame->resume = frame->site;
}

/* As fallback_begin() and fallback_finish() do. */
static NOINLINE enum action clock_from_kernel(struct state *state, struct bysyscall_call *call)
{
	struct high_water *highest = &state->keeper.high_water;
	struct timespec *time = (struct timespec *)call->args[1];
	struct high_water before = { .total = highest->total,
				     .kernel_total = highest->kernel_total };

	if (state->keeper.epoch != LOAD(process.epoch) || !before.total)
		return ACTION_PASS;
	call->result = make_call(call);
	__atomic_add_fetch(&highest->fallbacks, 1, __ATOMIC_RELAXED);
	if (!call->result)
		give_timespec(time, above_high_water(&before, nanoseconds(time)));
	return ACTION_ANSWER;
}

/* A trip to the runtime context takes two syscalls, so it is made only if it can help. */
static NOINLINE enum action answer_slowly(struct frame *frame, struct state *state, enum call which)
{
	const unsigned int wait = state ? LOAD(state->thread.wait) : 0;
	enum reason reason = known_fallback_reason(state ? &state->thread : NULL, BY_NUMBER, which);

	if (LOAD(is_sandboxed))
		return ACTION_PASS;
	/* The gate stays shut for whoever counts or traces. */
	if (!reason && state && (is_counting() || LOAD(process.traced_threads)) &&
	    !(state->thread.unchecked & need_of[which]) &&
	    read_into(state, which, &process.epoch, &frame->call)) {
		if (is_counting())
			count_outcome(which, NULL);
		return ACTION_ANSWER;
	}
	if (!reason && wait) {
		STORE(state->thread.wait, wait - 1);
		reason = state->thread.failure;
	}
	if (reason) {
		if (is_counting())
			count_outcome(which, reason_text(reason));
		return ACTION_PASS;
	}
	frame->resume = NULL;
	context_run(&runtime_context, enrol_in_context, frame);
	return frame->resume ? ACTION_ANSWER : ACTION_PASS;
}

static ALWAYS_INLINE enum action answer(struct frame *frame, struct state *state, enum call which)
{
	if (likely(state) && read_into(state, which, gate_of(BY_NUMBER, which), &frame->call))
		return ACTION_ANSWER;
	return answer_slowly(frame, state, which);
}

static ALWAYS_INLINE enum action serve_ids(struct frame *frame, enum call which)
{
	for (int role = 0; role < ID_ROLES; role++)
		if (gives_id_set(which) &&
		    stack_distance((void *)frame->call.args[role]) >= NEARBY_STACK)
			return ACTION_PASS;
	return answer(frame, current_state(frame), which);
}

static enum action serve_clock(struct frame *frame)
{
	struct state *state = current_state(frame);

	if ((clockid_t)frame->call.args[0] != CLOCK_THREAD_CPUTIME_ID)
		return ACTION_PASS;
	if (stack_distance((void *)frame->call.args[1]) < NEARBY_STACK &&
	    answer(frame, state, CALL_clock_gettime) == ACTION_ANSWER)
		return ACTION_ANSWER;
	return state ? clock_from_kernel(state, &frame->call) : ACTION_PASS;
}

#define DEFINE_SERVICE(name, group, kind)                    \
	static enum action serve_##name(struct frame *frame) \
	{                                                    \
		return serve_ids(frame, CALL_##name);        \
	}
#define OFFER_SERVICE(name, group, kind) subscriptions[SYS_##name].service = serve_##name;

FOR_EACH_IDENTITY_CALL(DEFINE_SERVICE)

static enum action serve_unshare(struct frame *frame)
{
	struct state *state = current_state(frame);

	if (state)
		thread_unsharing(&state->thread, frame->call.args[0]);
	return ACTION_PASS;
}

/* entry.S answers a plain field by itself, unless the hook wants to see the call. */
#define OFFER_QUICKLY(name, group, kind) QUICK_##kind(name)
#define QUICK_CHECKED_FIELD(name)
#define GATE_OFFSET(name) offsetof(struct process, gates[BY_NUMBER][CALL_##name])
#define QUICK_FIELD(name)                                                                    \
	_Static_assert(SYS_##name < QUICK_NUMBERS && GATE_OFFSET(name) <= UINT8_MAX, #name); \
	if (!is_hooked(SYS_##name))                                                          \
		quick_ids[SYS_##name] =                                                      \
			((uintptr_t)locate_##name(&no_slot) - (uintptr_t)&no_slot) |         \
			GATE_OFFSET(name) << 8;

void answers_start(const void *vdso_clock_gettime)
{
	FOR_EACH_IDENTITY_CALL(OFFER_SERVICE)
	FOR_EACH_ID_CALL(OFFER_QUICKLY)
	subscriptions[SYS_unshare].service = serve_unshare;
	vdso_clock = (clock_function *)vdso_clock_gettime;
	if (vdso_clock)
		subscriptions[SYS_clock_gettime].service = serve_clock;
}

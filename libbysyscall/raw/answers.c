// SPDX-License-Identifier: MIT
/*
 * --raw: answers from the daemon's table. We have no TLS in the program's threads, so their state
 * is found by their thread pointer. The daemon revokes a slot whenever a second task gets one.
 */
#include "core/anchor.h"
#include "core/buffers.h"
#include "core/confinement.h"
#include "core/enrol.h"
#include "core/identity.h"
#include "core/options.h"
#include "runtime.h"

#define BUCKETS 4096
#define MOST_STATES 262144
#define STATES_AT_ONCE 64

struct state {
	uintptr_t tls;
	struct state *next;
	struct thread thread;
	unsigned int unserved; /* groups that are not worth a trip to the runtime context */
	unsigned int served;   /* calls that such a trip has answered */
	/* The thread's CPU clock, as in anchor.h. */
	struct timekeeper keeper;
	struct anchor anchor;
} __attribute__((aligned(64)));

/* Added to in the runtime context, and never freed: libcs reuse the TLS of ended threads. */
static struct state *buckets[BUCKETS];

/* For entry.S: states by a hash of a frame's address. */
struct state *guesses[GUESSES];
/* For entry.S: the offset of an id in the slot, and in the high byte that of its gate. */
uint16_t quick_ids[QUICK_NUMBERS];

_Static_assert(offsetof(struct state, tls) == STATE_TLS &&
		       offsetof(struct state, thread.key) == STATE_KEY &&
		       offsetof(struct state, thread.slot) == STATE_SLOT,
	       "entry.S knows these offsets");

static clock_function *vdso_clock;

static ALWAYS_INLINE uint64_t hash_of(uintptr_t address)
{
	uint64_t hash = 0;

	__asm__("crc32q %1, %0" : "+r"(hash) : "r"(address));
	return hash;
}

static ALWAYS_INLINE struct state **bucket_of(uintptr_t tls)
{
	return &buckets[hash_of(tls) % BUCKETS];
}

static ALWAYS_INLINE struct state *state_of(uintptr_t tls)
{
	struct state *state = __atomic_load_n(bucket_of(tls), __ATOMIC_ACQUIRE);

	while (state && !likely(state->tls == tls))
		state = state->next;
	return state;
}

static ALWAYS_INLINE struct state *current_state(const struct frame *frame)
{
	struct state **guess = &guesses[hash_of((uintptr_t)frame) % GUESSES];
	struct state *state = __atomic_load_n(guess, __ATOMIC_ACQUIRE);

	if (likely(state && state->tls == current_tls()))
		return state;
	state = state_of(current_tls());
	__atomic_store_n(guess, state, __ATOMIC_RELEASE);
	return state;
}

static struct state *add_state(uintptr_t tls)
{
	static struct state *spare;
	static size_t count;
	struct state *state;

	if (count % STATES_AT_ONCE == 0)
		spare = count < MOST_STATES ? map_memory(STATES_AT_ONCE * sizeof(*spare)) : NULL;
	if (!spare)
		return NULL;
	state = &spare[count++ % STATES_AT_ONCE];
	*state = (struct state){ .tls = tls, .next = *bucket_of(tls), .thread = NEW_THREAD };
	__atomic_store_n(bucket_of(tls), state, __ATOMIC_RELEASE);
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

static ALWAYS_INLINE struct clocks clocks_of(struct state *state)
{
	return (struct clocks){ &state->thread, &state->keeper, read_kernels_clock };
}

static NOINLINE uint64_t renew_anchor(struct state *state)
{
	anchor_begin(clocks_of(state), &state->anchor, SCOPE_THREAD);
	return anchor_finish(clocks_of(state), &state->anchor, SCOPE_THREAD,
			     read_kernels_clock(CLOCK_THREAD_CPUTIME_ID));
}

static ALWAYS_INLINE bool read_clock_into(struct state *state, const uint64_t *gate,
					  struct bysyscall_call *call)
{
	const struct slot *slot;
	uint64_t key = thread_begin(&state->thread, &slot), total;

	if (!(state->thread.groups & GROUP_CPUTIME) || !read_valid(key, slot, gate))
		return false;
	if (!anchor_read(clocks_of(state), &state->anchor, SCOPE_THREAD, gate, &total))
		total = renew_anchor(state);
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

/* Lets the core take the runtime context's TLS for the thread's. */
static struct state *impersonate(void)
{
	struct state *state = state_of(program_tls) ?: add_state(program_tls);

	if (state) {
		self = state->thread;
		self.thread_pointer = &program_tls;
	}
	return state;
}

/* Takes over what enrolment has left in the runtime context's TLS. */
static struct state *adopt(void)
{
	struct state *state = state_of(program_tls);

	/* The high-water mark is another task's, if this is a forked child or a new thread in old
	 * TLS. */
	if (self.tid != state->thread.tid || state->keeper.epoch != LOAD(process->epoch))
		state->keeper = (struct timekeeper){ .epoch = LOAD(process->epoch) };
	state->thread = self;
	return state;
}

static bool adopt_and_read(enum call which, const uint64_t *gate, void *call)
{
	return read_into(adopt(), which, gate, call);
}

#define CALL_ENTRY(name, group, kind) [CALL_##name] = SYS_##name,
static const int number_of[] = { FOR_EACH_CALL(CALL_ENTRY) };

static void enrol_in_context(struct frame *frame)
{
	struct state *state = impersonate();
	enum call which = 0;

	if (!state)
		return;
	while (number_of[which] != (int)frame->call.number)
		which++;
	if (read_slowly(BY_NUMBER, which, adopt_and_read, &frame->call))
		frame->resume = frame->site;
	else if (!self.wait && (permanent_fallback_reason(BY_NUMBER, which) ||
				(self.groups && !(self.groups & group_of[which]))))
		state->unserved |= group_of[which];
	state->served |= (unsigned int)!!frame->resume << which;
	adopt();
}

/* As fallback_begin() and fallback_finish() do. */
static NOINLINE enum action clock_from_kernel(struct state *state, struct bysyscall_call *call)
{
	struct high_water *mark = &state->keeper.high_water;
	struct timespec *time = (struct timespec *)call->args[1];
	struct high_water before = { .total = mark->total, .kernel_total = mark->kernel_total };

	if (state->keeper.epoch != LOAD(process->epoch) || !before.total)
		return ACTION_PASS;
	call->result = make_call(call);
	__atomic_add_fetch(&mark->fallbacks, 1, __ATOMIC_RELAXED);
	if (!call->result)
		give_timespec(time, above_high_water(&before, nanoseconds(time)));
	return ACTION_ANSWER;
}

static NOINLINE enum action answer_slowly(struct frame *frame, struct state *state, enum call which)
{
	unsigned int wait = state && !is_counting() ? LOAD(state->thread.wait) : 0;
	const bool is_watched = LOAD(monitor.is_watched);

	if (is_watched && is_paused())
		count_outcome(which, PAUSED_REASON);
	if (LOAD(is_sandboxed) || is_paused() ||
	    (!is_watched && state && (state->unserved & group_of[which])))
		return ACTION_PASS;
	/* A trip for each call would slow down what is being measured. */
	if (is_watched && state && (state->served & 1U << which) &&
	    read_into(state, which, &LOAD(process)->epoch, &frame->call)) {
		count_outcome(which, NULL);
		return ACTION_ANSWER;
	}
	if (wait) {
		STORE(state->thread.wait, wait - 1);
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

static void prepare_in_context(struct frame *frame)
{
	if (!impersonate())
		return;
	before_confinement(confinement_by((int)frame->call.number), frame->call.args[0]);
	adopt();
}

static enum action serve_confinement(struct frame *frame)
{
	if (!LOAD(is_sandboxed))
		context_run(&runtime_context, prepare_in_context, frame);
	return ACTION_PASS;
}

#define OFFER_CONFINEMENT(name, group, kind) subscriptions[SYS_##name].service = serve_confinement;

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
	FOR_EACH_CONFINING_SYSCALL(OFFER_CONFINEMENT)
	FOR_EACH_ID_CALL(OFFER_QUICKLY)
	vdso_clock = (clock_function *)vdso_clock_gettime;
	if (vdso_clock)
		subscriptions[SYS_clock_gettime].service = serve_clock;
}

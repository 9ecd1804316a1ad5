/* SPDX-License-Identifier: MIT */
/* The library's state, and the check that every fast path ends with. */
#ifndef BYSYSCALL_CLIENT_H
#define BYSYSCALL_CLIENT_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "calls.h"
#include "layout.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define likely(x) __builtin_expect(!!(x), 1)

#define LOAD(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define STORE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)

/* Keeps this thread's accesses in order, as its own signal handlers see them. */
#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Exports @function as @name, and as the alias that `ld --wrap=name` calls. */
#define INTERPOSE(name, function)                                           \
	EXPORT extern __typeof__(function) interposed_##name __asm__(#name) \
		__attribute__((alias(#function)));                          \
	EXPORT extern __typeof__(function) __wrap_##name __attribute__((alias(#function)))

#define CALL_ENUMERATOR(name, group) CALL_##name,
enum call {
	FOR_EACH_SYMBOL(CALL_ENUMERATOR) SYMBOL_COUNT
};

/* How a call reached us: by its own name, or through syscall(). */
enum route {
	BY_NAME,
	BY_NUMBER,
	ROUTES
};

/* Why calls go to the kernel. The first few are the values of enum enrol_result. */
enum reason {
	REASON_NONE = ENROL_OK,
	REASON_NO_DAEMON = ENROL_STOPPED,
	REASON_FULL = ENROL_FULL,
	REASON_SHARED_TLS = ENROL_SHARED_TLS,
	REASON_SECCOMP = ENROL_FILTERED,
	REASON_BUSY = ENROL_BUSY,
	REASON_DENIED,
	REASON_NO_RESOURCES,
	REASON_NOT_SERVED,
	REASON_OPTED_OUT,
	REASON_INTERPOSED,
	REASON_UNKNOWN_ID,
	REASON_NEW_BUFFER,
	REASON_ANCHORING,
	REASON_TOO_EARLY,
	REASON_COUNT
};

/* What a thread or a process has been told of its CPU time, in nanoseconds. See anchor.h. */
struct high_water {
	uint64_t total, user, system;
	/* The most that the kernel itself has said. Whoever it tells less is another task. */
	uint64_t kernel_total;
	/* Answers that the kernel gave behind the anchors' back. */
	unsigned int fallbacks;
};

/* Lives on a page that fork wipes, however the fork was made. */
struct process {
	/* The epoch where the fast path may answer, else zero. Statistics keep them all shut. */
	uint64_t gates[ROUTES][SYMBOL_COUNT];
	/* Greater than in any ancestor. Zero until a thread enrols. */
	uint64_t epoch;
	/* Held while chunks are mapped. Nobody waits for it. */
	bool busy;
	bool opened;
	__u32 pid;
	uint64_t bypassed[SYMBOL_COUNT];
	/* Written often, so away from the gates. */
	struct high_water high_water __attribute__((aligned(64)));
	uint64_t user_ticks, system_ticks, elapsed_ticks;
};

struct thread {
	/* Epoch plus generation at enrolment. Both only grow, so one comparison checks the two. */
	uint64_t key;
	const struct slot *slot;
	const __u32 *parent_counter;
	const struct activity *activity;
	bool found_a_wait;
	const __u64 *cells;
	__u32 parent_exits;
	__u32 tid;
	stored_id pid; /* as the slot had it then */
	/* The groups that the daemon serves. */
	unsigned int groups;
	/* Why enrolment last failed, how many misses that earned, and how many are left. */
	enum reason failure;
	unsigned int backoff;
	unsigned int wait;
	/* Set when this stands in for a thread with other TLS than ours. */
	const uintptr_t *thread_pointer;
};

extern const struct slot no_slot;
#define NEW_THREAD                                                    \
	{                                                             \
		.slot = &no_slot, .parent_counter = &no_slot.filtered \
	}

/* These always point at readable memory, so the fast paths test no pointer. */
extern struct process *process;
extern THREAD_LOCAL struct thread self;

/* Begins a read. The key comes first, in case a signal handler enrols again under us. */
static ALWAYS_INLINE uint64_t thread_begin(const struct thread *thread, const struct slot **slot)
{
	uint64_t key = LOAD(thread->key);

	signal_fence();
	*slot = LOAD(thread->slot);
	return key;
}

#define read_begin(slot) thread_begin(&self, slot)

/* Whether what was loaded since read_begin() is this thread's own, and true. */
static ALWAYS_INLINE bool read_valid(uint64_t key, const struct slot *slot, const uint64_t *gate)
{
	signal_fence();
	return key == slot_generation(slot) + LOAD(*gate);
}

static ALWAYS_INLINE const uint64_t *gate_of(enum route route, enum call call)
{
	return &LOAD(process)->gates[route][call];
}

/* setup.c */
struct options {
	bool ready; /* the constructor has run */
	bool stats;
	bool allow_seccomp;
	bool unknown_group; /* in BYSYSCALL_CALLS */
	unsigned int groups;
};
extern struct options options;
void options_read(void);
extern const unsigned char group_of[SYMBOL_COUNT];
extern const char *const name_of[SYMBOL_COUNT];

/* next.c */
/* Null under musl. */
EXPORT extern const char *gnu_get_libc_version(void) __attribute__((weak));

/* Both ABIs let a caller pass more words than the callee takes. */
typedef long next_function(long, long, long, long, long, long, long);
extern next_function *next_functions[SYMBOL_COUNT];
extern bool next_is_foreign[SYMBOL_COUNT]; /* another interposer's, not libc's */
next_function *next_resolve(enum call call);
void next_resolve_all(void);

/* Passes on a prctl() or a syscall(). The I/O library overrides these, to see the call first. */
long pass_on_prctl(long option, long b, long c, long d, long e);
long pass_on_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Works before the constructor has run, too. */
static inline next_function *next(enum call call)
{
	next_function *known = LOAD(next_functions[call]);

	return likely(known) ? known : next_resolve(call);
}

/* Hands a call on by the route that it came. */
static inline long forward(enum route route, enum call call, long number, long a, long b, long c)
{
	if (route == BY_NUMBER)
		return next(CALL_syscall)(number, a, b, c, 0, 0, 0);
	return next(call)(a, b, c, 0, 0, 0, 0);
}

/* table.c */
enum reason table_attach(const struct enrolment *reply, struct thread *into);

/* pins.c */
long pin_open(const char *path);
enum reason pin_failure(long error);

/* process.c */
uint64_t process_epoch(void);
bool process_trylock(void);
void process_unlock(void);
void process_open_gates(void);
void process_shut_gates(void);

/* enrol.c */
/* With a @watch, it also asks for that. */
enum reason enrol(struct watch *watch);

/* slow.c */
typedef bool reader(enum call call, const uint64_t *gate, void *answer);
enum reason permanent_fallback_reason(enum route route, enum call call);
enum reason read_or_enrol(enum route route, enum call call, reader *read, void *answer);
bool read_slowly(enum route route, enum call call, reader *read, void *answer);

/* seccomp.c */
bool seccomp_forbids(void);
enum reason seccomp_enter(void);
void seccomp_leave(bool enrolled);
long seccomp_install(enum call gateway, long a, long b, long c, long d, long e, long f, long g);

/* Syscall User Dispatch would trap our syscalls, as a filter does. */
static inline bool prctl_filters(long option, long mode)
{
	return (int)option == PR_SET_SECCOMP ||
	       ((int)option == PR_SET_SYSCALL_USER_DISPATCH && mode);
}

static inline bool installs_filter(int number, long first, long second)
{
	if (number == SYS_prctl)
		return prctl_filters(first, second);
	return number == SYS_seccomp &&
	       ((int)first == SECCOMP_SET_MODE_STRICT || (int)first == SECCOMP_SET_MODE_FILTER);
}

/* stats.c */
void stats_start(void);
void stats_report(void);
void stats_print(const char *name, uint64_t bypassed, const char *fallback_reason);
void stats_count(enum call call, enum reason outcome);

/* status.c */
const char *reason_text(enum reason reason);

#pragma GCC visibility pop

#endif

// SPDX-License-Identifier: MIT
/* Which modes are on, why the others stood aside, and what each has bypassed. */
#include "core/calls/clock.h"
#include "core/connect/enrol.h"
#include "core/report/stats.h"
#include "io.h"

#define FOR_EACH_COUNTER(X)                                    \
	X(COUNTER_PREAD, "pread", MODE_READ)                   \
	X(COUNTER_COALESCED, "separate header", MODE_COALESCE) \
	X(COUNTER_CORKS, "cork", MODE_COALESCE)                \
	X(COUNTER_WRITES, "socket write", MODE_BATCH)          \
	X(COUNTER_READS, "socket read", MODE_BATCH)            \
	X(COUNTER_DATAGRAMS_IN, "datagram read", MODE_PACKETS) \
	X(COUNTER_DATAGRAMS_OUT, "datagram write", MODE_UDP)   \
	X(COUNTER_LOCAL_WRITES, "local write", MODE_LOCAL)     \
	X(COUNTER_LOCAL_READS, "local read", MODE_LOCAL)       \
	X(COUNTER_LOOKUPS, "path lookup", MODE_PATHS)          \
	X(COUNTER_ZONE, "time zone check", MODE_PATHS)

#define LABEL(counter, label, mode) [counter] = (label),
#define MODE(counter, label, mode) [counter] = (mode),

static const char *const label_of[COUNTERS] = { FOR_EACH_COUNTER(LABEL) };
static const unsigned int mode_of[COUNTERS] = { FOR_EACH_COUNTER(MODE) };

unsigned int ready_modes;
static unsigned int modes_at_exit;
struct call_count io_counts[COUNTERS];
const char *fallback_reasons[COUNTERS];

void modes_explain(unsigned int modes, const char *why)
{
	for (enum counter which = 0; which < COUNTERS; which++)
		if ((mode_of[which] & modes) && why)
			STORE(fallback_reasons[which], why);
}

void counter_store_reason(enum counter which, const char *why)
{
	if (why && mode_is_on(mode_of[which]))
		STORE(fallback_reasons[which], why);
}

void modes_stand_aside(unsigned int modes, const char *why)
{
	modes_explain(modes & __atomic_fetch_and(&ready_modes, ~modes, __ATOMIC_SEQ_CST), why);
}

void modes_end(unsigned int modes)
{
	__atomic_or_fetch(&modes_at_exit, LOAD(ready_modes), __ATOMIC_RELAXED);
	modes_stand_aside(modes, NULL);
}

static const struct {
	unsigned int mode, needs;
} needs_of_mode[] = {
	{ MODE_READ, NEED_FILES },
	{ MODE_PATHS, NEED_PATHS },
	{ MODE_COALESCE, NEED_SOCKETS },
	{ MODE_BATCH, NEED_SOCKETS | NEED_FLUSHER | NEED_RING },
	{ MODE_UDP, NEED_SOCKETS | NEED_FLUSHER | NEED_DATAGRAMS },
	{ MODE_PACKETS, NEED_SOCKETS | NEED_PACKETS },
	{ MODE_LOCAL, NEED_SOCKETS | NEED_FLUSHER | NEED_LOCAL },
};

#define MODES (sizeof(needs_of_mode) / sizeof(*needs_of_mode))

static unsigned int modes_needs(unsigned int modes)
{
	unsigned int needs = 0;

	for (size_t i = 0; i < MODES; i++)
		if (modes & needs_of_mode[i].mode)
			needs |= needs_of_mode[i].needs;
	return needs;
}

/* `udp` looks for the program's own io_uring. With no mode, the program may batch by hand. */
unsigned int modes_needs_to_start(unsigned int modes)
{
	return modes ? modes_needs(modes) | (modes & MODE_UDP ? NEED_RING : 0)
		     : NEED_SOCKETS | NEED_RING;
}

static const char *why_refused(unsigned int needs)
{
	if (needs == NEED_RING)
		return "a seccomp filter may refuse io_uring";
	if (needs == NEED_LOCAL)
		return "a seccomp filter may refuse its calls, as RestrictAddressFamilies= does "
		       "without AF_NETLINK";
	return "a seccomp filter may refuse a call that the mode needs; see limits.md";
}

unsigned int modes_permitted(unsigned int modes)
{
	for (enum counter which = 0; which < COUNTERS; which++) {
		const unsigned int refused = seccomp_refused(modes_needs(mode_of[which] & modes));

		if (refused)
			fallback_reasons[which] = why_refused(refused);
	}
	for (size_t i = 0; i < MODES; i++)
		if (seccomp_refused(needs_of_mode[i].needs))
			modes &= ~needs_of_mode[i].mode;
	return modes;
}

void modes_note_filter(const struct sock_fprog *filter)
{
	const unsigned int modes = LOAD(ready_modes) & SOCKET_MODES;

	if (!options.allow_seccomp) {
		modes_stand_aside(SOCKET_MODES | MODE_BY_HAND, UNDER_SECCOMP);
		return;
	}
	seccomp_note_filter(filter);
	modes_stand_aside(modes & ~modes_permitted(modes), NULL);
	if (seccomp_refused(NEED_SOCKETS | NEED_RING))
		modes_stand_aside(MODE_BY_HAND, NULL);
}

/* The socket modes need no daemon. Without one they can only ask whether there is a filter now. */
static enum reason check_for_filter(void)
{
	const unsigned int needs = modes_needs_to_start(modes_on()) & ~(NEED_FILES | NEED_PATHS);
	const enum reason reason = seccomp_refused(NEED_SOCKETS)
					   ? REASON_SECCOMP
					   : enrol_for(needs & ~seccomp_refused(needs));
	long mode;

	if (reason == REASON_REFUSED)
		return REASON_SECCOMP;
	if (!reason || reason == REASON_SECCOMP || seccomp_is_inherited ||
	    (!LOAD(connection) && reason != REASON_STOPPED))
		return reason;
	mode = sys(SYS_prctl, PR_GET_SECCOMP);
	return mode && mode != -EINVAL ? REASON_SECCOMP : REASON_NONE;
}

bool modes_check_seccomp(void)
{
	const enum reason reason = options.allow_seccomp ? REASON_NONE : check_for_filter();

	if (reason == REASON_SECCOMP) {
		seccomp_note_refusals(NEED_SOCKETS);
		modes_stand_aside(SOCKET_MODES, UNDER_SECCOMP);
	} else if (reason) {
		modes_explain(SOCKET_MODES & modes_on(), reason_text(reason));
	}
	return !reason;
}

const char *descriptor_reason(const struct watch *watch)
{
	static const char *const reasons[DESCRIPTOR_OBSTACLES] = {
		[DESCRIPTOR_IS_FINE] = "the descriptor was changing; a later call will try again",
		[DESCRIPTOR_IS_TOO_HIGH] = "the descriptor's number is too high",
		[DESCRIPTOR_IS_UNREADABLE] = "the descriptor is not open for reading",
		[DESCRIPTOR_IS_DIRECT] = "the file is open with O_DIRECT",
		[DESCRIPTOR_HAS_LISTENER] = "the file has a fanotify listener",
		[DESCRIPTOR_IS_IN_RINGS_REACH] = "only fentry can follow the program's io_uring",
		[DESCRIPTOR_THREAD_BLOCKS_FAULTS] = "the thread blocks SIGBUS or SIGSEGV",
	};

	return reasons[watch->obstacle % DESCRIPTOR_OBSTACLES];
}

uint64_t true_time(void)
{
	struct timespec now = { 0 };

	sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return nanoseconds(&now);
}

/* A race loses a figure, and nothing else. */
void note_delay(uint64_t nanoseconds)
{
	struct delays *delays = &monitor.delays;

	if (!LOAD(monitor.is_observed))
		return;
	STORE(delays->count, LOAD(delays->count) + 1);
	STORE(delays->total, LOAD(delays->total) + nanoseconds);
	if (nanoseconds > LOAD(delays->longest))
		STORE(delays->longest, nanoseconds);
}

void modes_publish(void)
{
	monitor.ready_modes = &ready_modes;
	monitor.tables[TABLE_IO] =
		(struct call_table){ COUNTERS, label_of, mode_of, io_counts, fallback_reasons };
}

void io_report(struct report *report)
{
	for (enum counter which = 0; which < COUNTERS; which++) {
		uint64_t count = LOAD(io_counts[which].bypassed);

		if (!count && !(monitor.switches.lasting.modes & mode_of[which]))
			continue;
		stats_print(report, label_of[which], count, LOAD(fallback_reasons[which]));
		if (count && !((LOAD(ready_modes) | LOAD(modes_at_exit)) & mode_of[which]))
			stats_print(report, label_of[which], 0, LOAD(fallback_reasons[which]));
	}
}

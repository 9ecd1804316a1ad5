// SPDX-License-Identifier: MIT
/* Which modes are on, why the others stood aside, and what each has bypassed. */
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

unsigned int io_modes;
static unsigned int modes_at_exit;
struct call_count io_counts[COUNTERS];
const char *fallback_reasons[COUNTERS];

static void explain(unsigned int modes, const char *why)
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
	explain(modes & __atomic_fetch_and(&io_modes, ~modes, __ATOMIC_SEQ_CST), why);
}

void modes_end(unsigned int modes)
{
	__atomic_or_fetch(&modes_at_exit, LOAD(io_modes), __ATOMIC_RELAXED);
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

unsigned int modes_needs(unsigned int modes)
{
	unsigned int needs = 0;

	for (size_t i = 0; i < MODES; i++)
		if (modes & needs_of_mode[i].mode)
			needs |= needs_of_mode[i].needs;
	return needs;
}

unsigned int modes_permitted(unsigned int modes)
{
	for (enum counter which = 0; which < COUNTERS; which++) {
		const unsigned int refused = seccomp_refused(modes_needs(mode_of[which] & modes));

		if (refused)
			fallback_reasons[which] =
				refused == NEED_RING
					? "a seccomp filter may refuse io_uring"
					: "a seccomp filter may refuse a call that the "
					  "mode needs; see limits.md";
	}
	for (size_t i = 0; i < MODES; i++)
		if (seccomp_refused(needs_of_mode[i].needs))
			modes &= ~needs_of_mode[i].mode;
	return modes;
}

void modes_note_filter(const struct sock_fprog *filter)
{
	const unsigned int modes = LOAD(io_modes) & SOCKET_MODES;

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
	const unsigned int needs = seccomp_wanted & IO_NEEDS & ~(NEED_FILES | NEED_PATHS);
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
		explain(SOCKET_MODES & LOAD(io_modes), reason_text(reason));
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

void modes_publish(void)
{
	monitor.modes = &io_modes;
	monitor.tables[TABLE_IO] =
		(struct call_table){ COUNTERS, label_of, mode_of, io_counts, fallback_reasons };
}

void io_report(struct report *report)
{
	for (enum counter which = 0; which < COUNTERS; which++) {
		uint64_t count = LOAD(io_counts[which].bypassed);

		stats_print(report, label_of[which], count, LOAD(fallback_reasons[which]));
		if (count && !((LOAD(io_modes) | LOAD(modes_at_exit)) & mode_of[which]))
			stats_print(report, label_of[which], 0, LOAD(fallback_reasons[which]));
	}
}

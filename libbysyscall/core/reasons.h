/* SPDX-License-Identifier: MIT */
/* Why a call went to the kernel. */
#ifndef BYSYSCALL_REASONS_H
#define BYSYSCALL_REASONS_H

#include "layout.h"

#pragma GCC visibility push(hidden)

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
	REASON_NOT_HOT,
	REASON_PAUSED,
	REASON_NEW_ROOT,
	REASON_NO_VDSO,
	REASON_LIBC_DOES_IT,
	REASON_REFUSED,
	REASON_NO_MEANS,
	REASON_UNWATCHED,
	REASON_NO_BROKER,
	REASON_SLOW_BROKER,
	REASON_NO_GRANT,
	REASON_COUNT
};

static inline int is_brokers_fault(enum reason reason)
{
	return reason >= REASON_NO_BROKER;
}

const char *reason_text(enum reason reason);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/* Why a call went to the kernel. */
#ifndef BYSYSCALL_REASONS_H
#define BYSYSCALL_REASONS_H

#include "abi/layout.h"

#pragma GCC visibility push(hidden)

/* The first few are the values of enum enrol_result. */
enum reason {
	REASON_NONE = ENROL_OK,
	REASON_STOPPED = ENROL_STOPPED,
	REASON_FULL = ENROL_FULL,
	REASON_SHARED_TLS = ENROL_SHARED_TLS,
	REASON_EMULATED = ENROL_EMULATED,
	REASON_BUSY = ENROL_BUSY,
	REASON_NO_DAEMON,
	REASON_DENIED,
	REASON_NO_RESOURCES,
	REASON_NO_MEANS,
	REASON_NO_BROKER,
	REASON_SLOW_BROKER,
	REASON_NO_GRANT,
	REASON_TOO_EARLY,
	REASON_NOT_HOT,
	REASON_SECCOMP,
	REASON_REFUSED,
	REASON_TRACED,
	REASON_NOT_SERVED,
	REASON_OPTED_OUT,
	REASON_INTERPOSED,
	REASON_PAUSED,
	REASON_UNKNOWN_ID,
	REASON_NEW_BUFFER,
	REASON_SAMPLING,
	REASON_NO_VDSO,
	REASON_LIBC_DOES_IT,
	REASON_COUNT
};

extern const char *const reason_texts[REASON_COUNT];
#define reason_text(reason) reason_texts[reason]

/* For the negative error number of a call that opens or maps something. */
enum reason reason_for_error(long error);

#pragma GCC visibility pop

#endif

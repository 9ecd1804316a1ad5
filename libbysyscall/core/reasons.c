// SPDX-License-Identifier: MIT
#include "reasons.h"

static const char *const reason_texts[REASON_COUNT] = {
	[REASON_NO_DAEMON] = ("no daemon has published " PUBLIC_ENROL "; run 'sudo bysyscall'"),
	[REASON_FULL] = "the daemon's table is full; start it with more --slots",
	[REASON_SHARED_TLS] = "the thread shares its thread-local storage with another task",
	[REASON_SECCOMP] = ("a seccomp filter is in force; if it permits bpf(), "
			    "set BYSYSCALL_SECCOMP=allow"),
	[REASON_BUSY] = "another thread was in the way; a later call will try again",
	[REASON_DENIED] = ("this user may not open " PUBLIC_ENROL "; see 'sudo bysyscall status'"),
	[REASON_NO_RESOURCES] = "the process is out of descriptors or memory",
	[REASON_NOT_SERVED] = "the daemon's --calls leaves it out",
	[REASON_OPTED_OUT] = "BYSYSCALL_CALLS leaves it out",
	[REASON_INTERPOSED] = "another preloaded library answers it",
	[REASON_UNKNOWN_ID] = "the id is unmapped in this namespace, or about to change",
	[REASON_NEW_BUFFER] = "the kernel had to check the buffer",
	[REASON_ANCHORING] = "no call came soon enough after the last, with no context switch",
	[REASON_TOO_EARLY] = "the library's constructor has not run yet",
	[REASON_NOT_HOT] = "the thread has not asked often enough for enrolment to pay",
};

const char *reason_text(enum reason reason)
{
	return reason_texts[reason];
}

// SPDX-License-Identifier: MIT
#include "reasons.h"

#include "inquiry.h"
#include "monitor.h"

static const char *const reason_texts[REASON_COUNT] = {
	[REASON_NO_DAEMON] = ("no daemon has published " PUBLIC_ENROL "; run 'sudo bysyscall'"),
	[REASON_FULL] = "the daemon's table is full; start it with more --slots or --containers",
	[REASON_SHARED_TLS] = "the thread shares its thread-local storage with another task",
	[REASON_SECCOMP] = ("a seccomp filter is in force that the daemon has not vetted; if it "
			    "permits bpf(), set BYSYSCALL_SECCOMP=allow"),
	[REASON_BUSY] = "another thread was in the way; a later call will try again",
	[REASON_DENIED] = ("this user may not open the daemon's pins, or SELinux or AppArmor "
			   "forbids it; see 'sudo bysyscall status' and the audit log"),
	[REASON_NO_RESOURCES] = "the process is out of descriptors or memory",
	[REASON_NOT_SERVED] = "the daemon's --calls leaves it out",
	[REASON_OPTED_OUT] = "BYSYSCALL_CALLS leaves it out",
	[REASON_INTERPOSED] = "another preloaded library answers it",
	[REASON_UNKNOWN_ID] = "the id is unmapped in this namespace, or about to change",
	[REASON_NEW_BUFFER] = "the kernel had to check the buffer",
	[REASON_ANCHORING] = "no call came soon enough after the last, with no context switch",
	[REASON_TOO_EARLY] = "the library's constructor has not run yet",
	[REASON_NOT_HOT] = "it has not been asked often enough for setting up to pay",
	[REASON_NO_VDSO] = "the kernel has no getrandom in its vDSO; that came with Linux 6.11",
	[REASON_LIBC_DOES_IT] = "this libc uses the vDSO by itself",
	[REASON_PAUSED] = PAUSED_REASON,
	[REASON_NEW_ROOT] = ("the process has changed its root, and cannot see " PUBLIC_DIR
			     " there; restart it, or bind that folder into its root"),
	[REASON_REFUSED] = "a seccomp filter may refuse this call, so the kernel must see it",
	[REASON_NO_MEANS] = ("a seccomp filter may refuse a call that it takes to get the table, "
			     "such as socket(AF_UNIX) or madvise()"),
	[REASON_UNWATCHED] = "no daemon is watching for new seccomp filters; run 'sudo bysyscall'",
	[REASON_NO_BROKER] = ("no broker listens on " BROKER_SOCKET "; start "
			      "bysyscall-broker.socket, or run 'sudo bysyscall broker'"),
	[REASON_SLOW_BROKER] = ("the broker did not answer in time; a service that has never been "
				"served must be restarted, and others will try again"),
	[REASON_NO_GRANT] = ("SELinux or AppArmor kept the broker's table from this process, or it "
			     "has no descriptor to spare; see the audit log"),
};

const char *reason_text(enum reason reason)
{
	return reason_texts[reason];
}

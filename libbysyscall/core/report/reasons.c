// SPDX-License-Identifier: MIT
#include "reasons.h"

#include <errno.h>

#include "abi/connect.h"
#include "monitor.h"

const char *const reason_texts[REASON_COUNT] = {
	[REASON_STOPPED] =
		"the daemon has stopped, or left this table behind; run 'sudo bysyscall'",
	[REASON_FULL] = "the daemon's table is full; start it with more --slots",
	[REASON_SHARED_TLS] = "another task shares the thread's memory or thread-local storage",
	[REASON_EMULATED] = "the program runs under an emulator",
	[REASON_BUSY] = "another thread was in the way; a later call will try again",
	[REASON_NO_DAEMON] = ("no daemon has published " QUERY_PIN "; run 'sudo bysyscall', and "
			      "restart the program"),
	[REASON_DENIED] = ("this user may not open the daemon's pins, or SELinux or AppArmor "
			   "forbids it; see 'sudo bysyscall status' and the audit log"),
	[REASON_NO_RESOURCES] = "the process is out of descriptors or memory",
	[REASON_NO_MEANS] = ("a seccomp filter may refuse a call that it takes to be served, such "
			     "as socket(AF_UNIX), madvise() or wait4()"),
	[REASON_NO_BROKER] =
		("no broker listens on " BROKER_SOCKET "; start bysyscall-broker.socket "
		 "or 'sudo bysyscall broker', and restart the program"),
	[REASON_SLOW_BROKER] =
		"the broker did not answer in time; restart it, and then the program",
	[REASON_NO_GRANT] = ("the broker gave no table: --containers has no room, SELinux or "
			     "AppArmor forbids it, or the process has no descriptor to spare"),
	[REASON_TOO_EARLY] = "the library's constructor has not run yet",
	[REASON_NOT_HOT] = "it has not been asked often enough for setting up to pay",
	[REASON_SECCOMP] = ("the process or a relative has added a seccomp filter that may refuse "
			    "wait4() or getrandom(), which enrolment needs"),
	[REASON_REFUSED] = ("a seccomp filter or a tracer may refuse this call or change its "
			    "result, or the thread may not read the time stamp counter"),
	[REASON_TRACED] = "the first answer is the tracer's",
	[REASON_NOT_SERVED] = "the daemon's --calls leaves it out",
	[REASON_OPTED_OUT] = "BYSYSCALL_CALLS leaves it out",
	[REASON_INTERPOSED] = "another preloaded library answers it",
	[REASON_PAUSED] = PAUSED_REASON,
	[REASON_UNKNOWN_ID] = "the id is unmapped in this namespace, or about to change",
	[REASON_NEW_BUFFER] = "the kernel had to check the buffer",
	[REASON_SAMPLING] = "no call came soon enough after the last, with no context switch",
	[REASON_NO_VDSO] = "the kernel has no getrandom in its vDSO; that came with Linux 6.11",
	[REASON_LIBC_DOES_IT] = "this libc uses the vDSO by itself",
};

enum reason reason_for_error(long error)
{
	if (error == -EACCES || error == -EPERM || error == -EROFS)
		return REASON_DENIED;
	if (error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -EAGAIN)
		return REASON_NO_RESOURCES;
	return REASON_NO_DAEMON;
}

// SPDX-License-Identifier: MIT
/* syscall(), for programs that ask by number. */
#include "answers.h"
#include "core/next.h"
#include "core/seccomp.h"
#include "interpose.h"

/* Out of line, like the next, so that the others need no stack frame. */
static NOINLINE long pass_on(long number, long a, long b, long c, long d, long e, long f)
{
	if (installs_filter((int)number, a, b))
		return install_filter(CALL_syscall, number, a, b, c, d, e, f);
	return pass_on_syscall(number, a, b, c, d, e, f);
}

static NOINLINE long getresuid_by_number(long real, long effective, long saved)
{
	return answer_ids(BY_NUMBER, CALL_getresuid, SYS_getresuid, (__u32 *)real,
			  (__u32 *)effective, (__u32 *)saved);
}

static NOINLINE long getresgid_by_number(long real, long effective, long saved)
{
	return answer_ids(BY_NUMBER, CALL_getresgid, SYS_getresgid, (__u32 *)real,
			  (__u32 *)effective, (__u32 *)saved);
}

#define ID_CASE(name)    \
	case SYS_##name: \
		return answer_id(BY_NUMBER, CALL_##name, SYS_##name)

/* Both ABIs pass variadic integers as they do fixed ones. */
static long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	switch (number) {
		ID_CASE(getpid);
		ID_CASE(gettid);
		ID_CASE(getppid);
		ID_CASE(getuid);
		ID_CASE(geteuid);
		ID_CASE(getgid);
		ID_CASE(getegid);
	case SYS_getresuid:
		return getresuid_by_number(a, b, c);
	case SYS_getresgid:
		return getresgid_by_number(a, b, c);
	default:
		return pass_on(number, a, b, c, d, e, f);
	}
}
INTERPOSE(syscall, wrap_syscall);

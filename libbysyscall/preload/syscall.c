// SPDX-License-Identifier: MIT
/* syscall(), for programs that ask by number. */
#include "answers.h"
#include "core/connect/connect.h"
#include "core/seccomp/seccomp.h"
#include "core/symbols/next.h"
#include "interpose.h"

/* Out of line, like the next, so that the others need no stack frame. */
static NOINLINE long pass_on(long number, long a, long b, long c, long d, long e, long f)
{
	if ((int)number == SYS_prctl)
		notice_prctl(a, b);
	if ((int)number == SYS_mlockall)
		return lock_memory(BY_NUMBER, a);
	if (!has_tls())
		return next(CALL_syscall)(number, a, b, c, d, e, f);
	if (installs_filter((int)number, a, b, c))
		return install_filter(CALL_syscall, number, a, b, c, d, e, f);
	if ((int)number == SYS_unshare)
		thread_unsharing(&self, a);
	return pass_on_syscall(number, a, b, c, d, e, f);
}

#define DEFINE_ID_SET(name, group, kind)                                             \
	static NOINLINE long name##_by_number(long real, long effective, long saved) \
	{                                                                            \
		return answer_ids(BY_NUMBER, CALL_##name, SYS_##name, (__u32 *)real, \
				  (__u32 *)effective, (__u32 *)saved);               \
	}

FOR_EACH_ID_SET_CALL(DEFINE_ID_SET)

#define ID_CASE(name, group, kind) \
	case SYS_##name:           \
		return answer_id(BY_NUMBER, CALL_##name, SYS_##name);
#define ID_SET_CASE(name, group, kind) \
	case SYS_##name:               \
		return name##_by_number(a, b, c);

/* Both ABIs pass variadic integers as they do fixed ones. */
static long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	switch (number) {
		FOR_EACH_ID_CALL(ID_CASE)
		FOR_EACH_ID_SET_CALL(ID_SET_CASE)
	case SYS_getrandom:
		return answer_random(BY_NUMBER, (void *)a, b, c);
	default:
		return pass_on(number, a, b, c, d, e, f);
	}
}
INTERPOSE(syscall, wrap_syscall);

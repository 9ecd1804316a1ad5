/* SPDX-License-Identifier: MIT */
/* Calls that take each path through the runtime, for tests that interrupt them. */
#ifndef BYSYSCALL_TEST_WORKLOAD_H
#define BYSYSCALL_TEST_WORKLOAD_H

#include <time.h>

#include "fixtures/probe.h"
#include "late_site.h"
#include "modes.h"

static struct {
	long unlinkat, sum, late_unlinkat, late_sum, pid, parent;
} expected;

static inline void prepare_calls(void)
{
	write_late_site();
	expected.unlinkat = is_hooked() ? -EROFS : -EBADF;
	expected.sum = is_hooked() ? 42 : -ENOSYS;
	expected.late_unlinkat = is_strict() ? -EROFS : -EBADF;
	expected.late_sum = is_strict() ? 42 : -ENOSYS;
	expected.pid = sys(SYS_getpid);
	expected.parent = sys(SYS_getppid);
}

/* Refused, answered, passed and trapped calls: inline, in libc and in the vDSO. */
static inline void make_calls(void)
{
	CHECK_EQ(inline_syscall(SYS_unlinkat, -1, (long)"none", 0), expected.unlinkat);
	CHECK_EQ(inline_syscall(PROBE_SUM, 0, 0, 0), expected.sum);
	CHECK_EQ(inline_syscall(SYS_getpid, 0, 0, 0), expected.pid);
	CHECK_EQ(getppid(), expected.parent);
#ifndef WITHOUT_VDSO
	CHECK_EQ(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){ 0 }), 0);
#endif
	CHECK_EQ(late_syscall(SYS_unlinkat, -1, (long)"none", 0, 0), expected.late_unlinkat);
	CHECK_EQ(late_syscall(PROBE_SUM, 0, 0, 0, 0), expected.late_sum);
}

#endif

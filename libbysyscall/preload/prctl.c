// SPDX-License-Identifier: MIT
/* prctl(), and the calls that restrict what a thread may do. */
#include <sys/auxv.h>

#include "core/connect/enrol.h"
#include "core/seccomp/seccomp.h"
#include "core/symbols/next.h"
#include "interpose.h"

static bool page_in(const void *start, size_t size)
{
	const uintptr_t offset = (uintptr_t)start % getauxval(AT_PAGESZ);

	return !sys(SYS_madvise, (const char *)start - offset, offset + size, MADV_POPULATE_READ);
}

/*
 * The daemon cannot wait for a page, and assumes the worst of a filter that it cannot read. The
 * thread enrols first, since a slot outlasts a filter that would refuse an enrolment. @a is the
 * syscall's number if the call came by syscall().
 */
long install_filter(enum call gateway, long a, long b, long c, long d, long e, long f, long g)
{
	const bool is_for_all =
		gateway == CALL_syscall && (int)a == SYS_seccomp && (c & SECCOMP_FILTER_FLAG_TSYNC);
	const struct sock_fprog *filter = gateway == CALL_prctl ? filter_program(SYS_prctl, a, b, c)
								: filter_program((int)a, b, c, d);
	long result;

	if (!enrol_for(NEED_BUFFERS) && filter && page_in(filter, sizeof(*filter)))
		page_in(filter->filter, filter->len * sizeof(*filter->filter));
	if (is_for_all)
		filter_for_all_begin();
	result = gateway == CALL_prctl ? pass_on_prctl(a, b, c, d, e)
				       : pass_on_syscall(a, b, c, d, e, f, g);
	if ((int)result != -1)
		seccomp_note_filter(filter);
	if (is_for_all)
		filter_for_all_end();
	return result;
}

/* The light hooks do not see this, and the vDSO's clocks would then be fatal. */
void notice_prctl(long option, long argument)
{
	if ((int)option == PR_SET_TSC && (int)argument == PR_TSC_SIGSEGV)
		seccomp_note_refusals(NEED_CPUTIME);
}

static long wrap_prctl(long option, long b, long c, long d, long e)
{
	notice_prctl(option, b);
	if (!has_tls())
		return next(CALL_prctl)(option, b, c, d, e, 0, 0);
	if (installs_filter(SYS_prctl, option, b, c))
		return (int)install_filter(CALL_prctl, option, b, c, d, e, 0, 0);
	return pass_on_prctl(option, b, c, d, e);
}
INTERPOSE(prctl, wrap_prctl);

// SPDX-License-Identifier: MIT
/* prctl(), and the calls that ask for a seccomp filter. */
#include "core/next.h"
#include "core/options.h"
#include "core/seccomp.h"
#include "interpose.h"

static long pass_on(enum call gateway, long a, long b, long c, long d, long e, long f, long g)
{
	return gateway == CALL_prctl ? pass_on_prctl(a, b, c, d, e)
				     : pass_on_syscall(a, b, c, d, e, f, g);
}

static long install_trusted(enum call gateway, long a, long b, long c, long d, long e, long f,
			    long g)
{
	const long result = pass_on(gateway, a, b, c, d, e, f, g);

	if ((int)result != -1)
		seccomp_note_trusted(gateway == CALL_prctl ? filter_program(SYS_prctl, a, b, c)
							   : filter_program((int)a, b, c, d));
	return result;
}

long install_filter(enum call gateway, long a, long b, long c, long d, long e, long f, long g)
{
	long result;

	if (options.allow_seccomp)
		return install_trusted(gateway, a, b, c, d, e, f, g);
	seccomp_before_install(gateway == CALL_syscall && (int)a == SYS_seccomp &&
			       (c & SECCOMP_FILTER_FLAG_TSYNC));
	result = pass_on(gateway, a, b, c, d, e, f, g);
	seccomp_after_install((int)result != -1);
	return result;
}

static long wrap_prctl(long option, long b, long c, long d, long e)
{
	if (installs_filter(SYS_prctl, option, b, c))
		return (int)install_filter(CALL_prctl, option, b, c, d, e, 0, 0);
	return pass_on_prctl(option, b, c, d, e);
}
INTERPOSE(prctl, wrap_prctl);

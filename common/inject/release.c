// SPDX-License-Identifier: MIT
/* The end of the tracer, as the new program sees to it. */
#include <sys/prctl.h>
#include <time.h>

#include "follow.h"
#include "notice.h"
#include "task.h"

/* One sent to the thread, and one to the process. */
#define MOST_PENDING 2

void tracer_release(const struct plan *plan)
{
	sys(SYS_kill, plan->tracer, TRACER_RELEASE);
}

/* Another child's signal may have merged into the tracer's. One too many is the lesser harm. */
static bool find_changed_child(siginfo_t *info)
{
	return !sys(SYS_waitid, P_ALL, 0, info,
		    WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) &&
	       info->si_pid;
}

/* Since the exec, the tracer's end raises SIGCHLD. If the program blocks that, it is pending. */
static void discard_tracers_signal(const struct plan *plan)
{
	const uint64_t child = SIGNAL_BIT(SIGCHLD);
	siginfo_t taken[MOST_PENDING] = { { 0 } };
	int count = 0;

	while (count < MOST_PENDING && sys(SYS_rt_sigtimedwait, &child, &taken[count],
					   &(struct timespec){ 0 }, sizeof(child)) == SIGCHLD)
		count++;
	for (int i = 0; i < count; i++) {
		long pid = sys(SYS_getpid);

		/* A child that ends between the waits makes two as well, both the process's. */
		if (i + 1 < count && taken[i].si_code <= SI_USER)
			sys(SYS_rt_tgsigqueueinfo, pid, pid, SIGCHLD, &taken[i]);
		else if (taken[i].si_pid != plan->tracer || find_changed_child(&taken[i]))
			sys(SYS_rt_sigqueueinfo, pid, SIGCHLD, &taken[i]);
	}
}

void tracer_reap(const struct plan *plan)
{
	task_wait(plan->tracer);
	discard_tracers_signal(plan);
	if (plan->ptracer)
		sys(SYS_prctl, PR_SET_PTRACER, plan->ptracer);
}

// SPDX-License-Identifier: MIT
/* Decides whether an exec can be followed, and starts the task that will trace it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "notice.h"
#include "task.h"
#include "tracer.h"

#ifndef PR_GET_MDWE
#define PR_GET_MDWE 66
#endif

static bool children_get_our_pid_namespace(void)
{
	struct stat own = { .st_ino = 0 }, childrens = { .st_ino = 0 };

	if (sys(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &own))
		return thread_probe(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
				    CLONE_THREAD | CLONE_SYSVSEM) != -EINVAL;
	return !sys(SYS_newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children",
		    &childrens) &&
	       own.st_ino == childrens.st_ino;
}

const char *why_helpers_cannot_run(const struct plan *plan)
{
	struct stat root = { .st_ino = 0 };

	if (sys(SYS_newfstatat, AT_FDCWD, "/", &root) || root.st_dev != plan->root_device ||
	    root.st_ino != plan->root_inode)
		return "the runtime is out of its reach";
	return children_get_our_pid_namespace() ? NULL
						: "a helper would land in a new pid namespace";
}

static const char *why_process_is_unpatchable(const struct plan *plan)
{
	/* --strict traps whatever cannot be patched. The setting is 1 if an exec keeps it. */
	if (!plan->strict && sys(SYS_prctl, PR_GET_MDWE) == 1)
		return "it may not change its code (MemoryDenyWriteExecute); try --strict";
	return why_helpers_cannot_run(plan);
}

static const char *start_tracer(struct tracer *tracer)
{
	tracer->target = (int)sys(SYS_gettid);
	tracer->attaching = 1;
	tracer->refusal = "its tracer could not run";
	tracer->pid = (int)task_start(trace_exec, tracer, tracer->stack + sizeof(tracer->stack),
				      CLONE_CHILD_CLEARTID, &tracer->attaching);
	if (tracer->pid < 0)
		return "no more processes can be started";
	sys(SYS_prctl, PR_SET_PTRACER, tracer->pid); /* for Yama */
	__atomic_store_n(&tracer->may_attach, 1, __ATOMIC_RELEASE);
	sys(SYS_futex, &tracer->may_attach, FUTEX_WAKE, 1);
	while (__atomic_load_n(&tracer->attaching, __ATOMIC_ACQUIRE))
		sys(SYS_futex, &tracer->attaching, FUTEX_WAIT, 1);
	return tracer->refusal;
}

static struct tracer *new_tracer(const struct plan *plan, int directory, const char *path)
{
	struct tracer *tracer = (void *)sys(SYS_mmap, NULL, sizeof(*tracer), PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (sys_failed((long)tracer))
		return NULL;
	tracer->plan = *plan;
	tracer->directory = directory;
	tracer->path = path;
	for (size_t i = 0; i < sizeof(tracer->name) - 1 && path[i]; i++)
		tracer->name[i] = path[i];
	return tracer;
}

struct tracer *follow_exec(const struct plan *plan, int directory, const char *path, int flags)
{
	struct tracer *tracer = NULL;
	const char *reason;
	struct stat file = { .st_mode = 0 };

	/* Most of a search along PATH ends here. The kernel checks the pointer, too. */
	if (sys(SYS_newfstatat, directory, path, &file, flags) || !S_ISREG(file.st_mode) ||
	    !(file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) || !path)
		return NULL;

	reason = why_process_is_unpatchable(plan);
	if (!reason) {
		tracer = new_tracer(plan, directory, path);
		reason = tracer ? start_tracer(tracer) : "memory has run out";
	}
	if (!reason)
		return tracer;
	follow_cancel(tracer);
	notice_unpatched(STDERR_FILENO, path, reason);
	return NULL;
}

void follow_cancel(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->pid > 0)
		sys(SYS_kill, tracer->pid, SIGKILL);
	task_wait(tracer->pid);
	if (tracer->plan.ptracer)
		sys(SYS_prctl, PR_SET_PTRACER, tracer->plan.ptracer);
	sys(SYS_munmap, tracer, sizeof(*tracer));
}

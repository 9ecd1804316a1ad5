// SPDX-License-Identifier: MIT
/* Which of the hooks in bpf/hooks.bpf.c a daemon loads, and what each costs the whole machine. */
#include <string.h>

#include "command.h"
#include "groups.h"
#include "instance.h"
#include "kernel_features.h"

#define ALL ALL_GROUPS
#define CREDS GROUP_CREDS
#define CPUTIME GROUP_CPUTIME
#define FILES GROUP_FILES
#define PATHS GROUP_PATHS

#define RING_HOOK "tp_btf/io_uring_submit_req"
#define OLD_RING_HOOK "tp_btf/io_uring_submit_sqe"

/* Under each back end, the groups that need the hook. Then the event on which any program pays. */
/* clang-format off */
static const struct hook {
	const char *section;
	unsigned int fentry, light, tracepoint;
	const char *event;
} hooks[] = {
	{ "tp_btf/sched_switch",	  ALL,	 ALL,	ALL,	"each context switch" },
	{ "tp_btf/sched_process_wait",	  ALL,	 ALL,	ALL,	"each wait for a child" },
	{ "tp_btf/sched_process_exec",	  ALL,	 ALL,	ALL,	"each exec" },
	{ "tp_btf/sched_process_exit",	  ALL,	 ALL,	ALL,	"each exit of a thread" },
	{ "tp_btf/task_newtask",	  ALL,	 ALL,	ALL,	"each new process or thread" },
	{ "tp_btf/signal_deliver",	  FILES, 0,	FILES,	"each signal" },
	{ "tp_btf/ctime_ns_xchg",	  PATHS, PATHS,	PATHS,	"each change of a file, in a new tick of the clock" },
	{ "tp_btf/ctime_xchg_skip",	  PATHS, PATHS,	PATHS,	"each change of a file's name or attributes, in the same tick" },
	{ "tp_btf/inode_set_ctime_to_ts", PATHS, PATHS,	PATHS,	"each new file, pipe or socket" },
	{ "tp_btf/generic_add_lease",	  PATHS, PATHS,	PATHS,	"each new lease or delegation" },
	{ "tp_btf/mmap_lock_released",	  PATHS, PATHS,	PATHS,	"each mmap, munmap, mprotect or brk" },
	{ RING_HOOK,			  0,	 0,	FILES,	"each request to io_uring" },
	{ OLD_RING_HOOK,		  0,	 0,	FILES,	"each request to io_uring" },
	{ "tp_btf/cap_capable",		  PATHS, CREDS | PATHS, PATHS,
	  "each check of a capability, as in a writable mmap or a fork" },
	{ "tp_btf/percpu_alloc_percpu",	  0,	 ALL,	ALL,	"each allocation for all CPUs, as in a fork or an exec" },
	{ SYSCALL_HOOK,			  0,	 0,	CREDS | FILES | PATHS, "every syscall" },
	{ "fentry/security_task_prctl",	  ALL,	 0,	0,	"each prctl" },
	{ "fentry/do_seccomp",		  ALL,	 0,	0,	"each new seccomp filter" },
	{ "fexit/commit_creds",		  CREDS | PATHS, 0, 0,	"each exec or change of credentials" },
	{ "fexit/switch_task_namespaces", CPUTIME, 0,	0,	"each change of namespace, or exit" },
	{ "fexit/set_fs_pwd",		  PATHS, 0,	0,	"each chdir" },
	{ "fexit/copy_fs_struct",	  PATHS, 0,	0,	"each fork" },
	{ "fexit/locks_remove_posix",	  FILES, 0,	0,	"each close" },
	{ "fexit/alloc_fd",		  FILES, 0,	0,	"each new descriptor" },
	{ "fexit/do_dup2",		  FILES, 0,	0,	"each dup2" },
	{ "fexit/do_fcntl",		  FILES, 0,	0,	"each fcntl" },
	{ "fexit/dup_fd",		  FILES, 0,	0,	"each fork" },
	{ "fexit/fsnotify_recalc_mask",	  FILES, 0,	0,	"each change of an inotify or fanotify watch" },
	{ "fexit/__d_move",		  FILES, 0,	0,	"each rename" },
};
/* clang-format on */

const char *const backend_names[BACKEND_COUNT] = { "auto", "fentry", "tracepoint", "light" };

static const struct hook *find_hook(const char *section)
{
	for (const struct hook *hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++)
		if (!strcmp(section, hook->section))
			return hook;
	return NULL;
}

/* A kernel with io_uring must have one of these two. */
static bool suits_kernel(const char *section)
{
	if (!strcmp(section, OLD_RING_HOOK))
		return kernel_has(FEATURE_OLD_RING_TRACEPOINT);
	return strcmp(section, RING_HOOK) != 0 ||
	       (kernel_has(FEATURE_RING_TRACEPOINTS) && !kernel_has(FEATURE_OLD_RING_TRACEPOINT));
}

/* The programs that user space runs have no row. */
bool hook_is_needed(const char *section, const union description *description)
{
	const struct hook *hook = find_hook(section);

	if (!hook)
		return true;
	return (description->request.groups &
		(description->backend == BACKEND_FENTRY ? hook->fentry
		 : description->has_light_hooks		? hook->light
							: hook->tracepoint)) &&
	       suits_kernel(section);
}

const char *hook_event(const char *section)
{
	const struct hook *hook = find_hook(section);

	return hook ? hook->event : "an event that this release does not know";
}

/* Without the hook on every syscall, the tracepoint back end has only the light hooks. */
const char *backend_name(const union description *description)
{
	return backend_names[description->backend == BACKEND_FENTRY || description->taxes_syscalls
				     ? description->backend
				     : BACKEND_LIGHT];
}

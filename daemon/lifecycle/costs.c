// SPDX-License-Identifier: MIT
/* When each hook runs. Every program on the machine pays for those events, client or not. */
#include <string.h>

#include "command.h"
#include "instance.h"

static const struct {
	const char *hook, *event;
} costs[] = {
	{ "tp_btf/sys_exit", "every syscall" },
	{ "tp_btf/sched_switch", "each context switch" },
	{ "tp_btf/sched_process_wait", "each wait for a child" },
	{ "tp_btf/sched_process_exec", "each exec" },
	{ "tp_btf/sched_process_exit", "each exit of a thread" },
	{ "tp_btf/task_newtask", "each new process or thread" },
	{ "tp_btf/signal_deliver", "each signal" },
	{ "tp_btf/cap_capable", "each check of a capability, as in a writable mmap or a fork" },
	{ "tp_btf/percpu_alloc_percpu", "each allocation for all CPUs, as in a fork or an exec" },
	{ "tp_btf/ctime_ns_xchg", "each change of a file, in a new tick of the clock" },
	{ "tp_btf/ctime_xchg_skip",
	  "each change of a file's name or attributes, in the same tick" },
	{ "tp_btf/inode_set_ctime_to_ts", "each new file, pipe or socket" },
	{ "fexit/set_fs_pwd", "each chdir" },
	{ "fexit/copy_fs_struct", "each fork" },
	{ "fexit/commit_creds", "each exec or change of credentials" },
	{ "fexit/switch_task_namespaces", "each change of namespace, or exit" },
	{ "fentry/security_task_prctl", "each prctl" },
	{ "fentry/do_seccomp", "each new seccomp filter" },
	{ "fexit/locks_remove_posix", "each close" },
	{ "fexit/alloc_fd", "each new descriptor" },
	{ "fexit/do_dup2", "each dup2" },
	{ "fexit/do_fcntl", "each fcntl" },
	{ "fexit/dup_fd", "each fork" },
	{ "fexit/fsnotify_recalc_mask", "each change of an inotify or fanotify watch" },
	{ "fexit/__d_move", "each rename" },
};

const char *event_of_hook(const char *hook)
{
	for (size_t i = 0; i < ARRAY_SIZE(costs); i++)
		if (!strcmp(hook, costs[i].hook))
			return costs[i].event;
	return "an event that this release does not know";
}

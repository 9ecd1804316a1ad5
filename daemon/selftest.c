// SPDX-License-Identifier: MIT
/*
 * The light hooks rest on details of the kernel: that it checks a capability, or allocates memory,
 * inside each change. So before anyone relies on them, a child makes each kind of change.
 */
#include <bpf/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "control.h"
#include "groups.h"
#include "instance.h"
#include "sys.h"

#include "bysyscall.skel.h"

#define NOBODY 65534
/* A hook that is preempted on this CPU revokes the slot, and that proves nothing. */
#define ATTEMPTS 20

enum outcome {
	SEEN,
	UNSEEN,
	DISTURBED
};

static struct sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
static const struct sock_fprog filter = { 1, &allow_all };

static const struct change {
	const char *name;
	long number, args[3];
	bool is_unprivileged;
} changes[] = {
	{ "prctl", SYS_prctl, { PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&filter }, true },
	{ "seccomp", SYS_seccomp, { SECCOMP_SET_MODE_FILTER, 0, (long)&filter }, true },
	{ "setuid", SYS_setuid, { NOBODY }, false },
	{ "setgid", SYS_setgid, { NOBODY }, false },
	{ "setreuid", SYS_setreuid, { -1, NOBODY }, false },
	{ "setregid", SYS_setregid, { -1, NOBODY }, false },
	{ "setresuid", SYS_setresuid, { -1, -1, NOBODY }, false },
	{ "setresgid", SYS_setresgid, { -1, -1, NOBODY }, false },
	{ "unshare", SYS_unshare, { CLONE_NEWUSER }, false },
	{ "an unprivileged unshare", SYS_unshare, { CLONE_NEWUSER }, true },
	{ "setns", SYS_setns, { -1, CLONE_NEWUSER }, false },
};

static bool is_filter(const struct change *change)
{
	return change->number == SYS_prctl || change->number == SYS_seccomp;
}

/* Returns a pidfd of a child in a new user namespace, which ends when we do. */
static long make_namespace(void)
{
	const long parent = sys(SYS_getpid), child = sys(SYS_clone, CLONE_NEWUSER | SIGCHLD);

	if (child)
		return sys(SYS_pidfd_open, child);
	sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
	while (sys(SYS_getppid) == parent)
		pause();
	_exit(EXIT_SUCCESS);
}

static const struct slot *enrol(const struct bysyscall *programs, struct enrolment *call)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = call, .ctx_size_in = sizeof(*call));
	const union chunk *chunk;

	if (bpf_prog_test_run_opts(bpf_program__fd(programs->progs.enrol), &run) || run.retval)
		return NULL;
	chunk = mmap(NULL, CHUNK_SIZE, PROT_READ, MAP_SHARED, bpf_map__fd(programs->maps.table),
		     (off_t)(CHUNK_FIRST_SLOTS + call->slot / CHUNK_SLOTS) * CHUNK_SIZE);
	return chunk == MAP_FAILED ? NULL : &chunk->slots[call->slot % CHUNK_SLOTS];
}

/* By inline syscalls, in case the library has been preloaded into us. */
static enum outcome make_change(const struct bysyscall *programs, const struct change *change)
{
	struct enrolment call = { (uintptr_t)__builtin_thread_pointer(), .allow_seccomp = true };
	long first = change->args[0], helper = -1;
	const struct slot *slot;

	if (change->is_unprivileged && (sys(SYS_setresgid, NOBODY, NOBODY, NOBODY) ||
					sys(SYS_setresuid, NOBODY, NOBODY, NOBODY)))
		return UNSEEN;
	sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
	if (change->number == SYS_setns)
		first = helper = make_namespace();
	slot = enrol(programs, &call);
	if (!slot)
		return DISTURBED;
	if (!is_filter(change) && (call.groups & GROUP_CREDS) &&
	    (!slot->uid.all_known || !slot->gid.all_known))
		return UNSEEN;
	if (sys(change->number, first, change->args[1], change->args[2]))
		return UNSEEN;
	if (helper >= 0 && !sys(SYS_pidfd_send_signal, helper, SIGKILL))
		wait(NULL);
	if (is_filter(change))
		return slot->filtered && slot_generation(slot) != call.generation ? SEEN : UNSEEN;
	if (!(call.groups & GROUP_CREDS))
		return slot_generation(slot) != call.generation ? SEEN : UNSEEN;
	if (!table_load(&slot->uid.all_known) && !table_load(&slot->gid.all_known))
		return SEEN;
	return slot_generation(slot) == call.generation ? UNSEEN : DISTURBED;
}

static bool is_seen(const struct bysyscall *programs, const struct change *change)
{
	int status = W_EXITCODE(DISTURBED, 0);

	for (int i = 0; i < ATTEMPTS && status == W_EXITCODE(DISTURBED, 0); i++) {
		pid_t child;

		usleep(i * 1000);
		child = fork();
		if (!child)
			_exit(make_change(programs, change));
		if (child < 0 || waitpid(child, &status, 0) != child)
			return false;
	}
	return status == W_EXITCODE(SEEN, 0);
}

bool light_hooks_suffice(const struct bysyscall *programs, unsigned int groups)
{
	signal(SIGCHLD, SIG_DFL);
	for (const struct change *change = changes; change < changes + ARRAY_SIZE(changes);
	     change++) {
		if ((!is_filter(change) && !(groups & (GROUP_CREDS | GROUP_PATHS))) ||
		    is_seen(programs, change))
			continue;
		if (getenv("BYSYSCALL_DEBUG"))
			fail("the self-test could not see %s", change->name);
		return false;
	}
	return true;
}

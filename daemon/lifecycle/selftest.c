// SPDX-License-Identifier: MIT
/*
 * Two tracepoints serve us by details of the kernel: that it checks a capability, or allocates
 * memory, inside each change. So before anyone relies on them, a child makes each kind of change.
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

#include "abi/control.h"
#include "command.h"
#include "groups.h"
#include "instance.h"
#include "sys.h"
#include "variables.h"

#include "bysyscall.skel.h"

#define NOBODY 65534
/* A hook that is preempted on this CPU revokes the slot, and that proves nothing. */
#define ATTEMPTS 20

enum outcome {
	SEEN,
	UNSEEN,
	DISTURBED
};

static struct sock_filter refuse_getppid[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};
static const struct sock_fprog filter = { ARRAY_SIZE(refuse_getppid), refuse_getppid };

#define SLOTS CHUNK_SLOTS
#define TABLE_SIZE (sizeof(struct table) + SLOTS * sizeof(struct slot))

static const struct change {
	const char *name;
	long number, args[3];
	bool is_unprivileged;
} changes[] = {
	{ "prctl", SYS_prctl, { PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long)&filter }, false },
	{ "seccomp", SYS_seccomp, { SECCOMP_SET_MODE_FILTER, 0, (long)&filter }, false },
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

/* The table is ours alone, so the reply needs no secret key. */
static const struct slot *enrol(const struct table *table, __u64 *generation)
{
	const struct enrol_request request = { .key = { sys(SYS_getpid) },
					       .password = table->header.password,
					       .thread_pointer =
						       (uintptr_t)__builtin_thread_pointer(),
					       .watched_fd = NO_WATCH };
	const struct tagged_reply *tagged = &table->header.replies[0];

	sys(SYS_wait4, ENROL_PID, NULL, WNOHANG, NULL, &request);
	*generation = tagged->reply.generation;
	return tagged->tag != reply_tag(tagged, request.key) || tagged->reply.result
		       ? NULL
		       : &table->slots[tagged->reply.slot % SLOTS];
}

/* By inline syscalls, in case the library has been preloaded into us. */
static enum outcome make_change(const struct table *table, const struct change *change)
{
	const bool has_creds = table->header.groups & GROUP_CREDS;
	long first = change->args[0], helper = -1;
	const struct slot *slot;
	__u64 generation;

	if (change->is_unprivileged && (sys(SYS_setresgid, NOBODY, NOBODY, NOBODY) ||
					sys(SYS_setresuid, NOBODY, NOBODY, NOBODY)))
		return UNSEEN;
	sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
	if (change->number == SYS_setns)
		first = helper = make_namespace();
	slot = enrol(table, &generation);
	if (!slot)
		return DISTURBED;
	if (!is_filter(change) && has_creds && (!slot->uid.all_known || !slot->gid.all_known))
		return UNSEEN;
	if (sys(change->number, first, change->args[1], change->args[2]))
		return UNSEEN;
	if (helper >= 0 && !sys(SYS_pidfd_send_signal, helper, SIGKILL))
		wait(NULL);
	if (is_filter(change))
		return table_load(&slot->refused) & NEED_getppid ? SEEN : UNSEEN;
	if (!has_creds)
		return slot_generation(slot) != generation ? SEEN : UNSEEN;
	if (!table_load(&slot->uid.all_known) && !table_load(&slot->gid.all_known))
		return SEEN;
	return slot_generation(slot) == generation ? UNSEEN : DISTURBED;
}

static bool is_seen(const struct table *table, const struct change *change)
{
	int status = W_EXITCODE(DISTURBED, 0);

	for (int i = 0; i < ATTEMPTS && status == W_EXITCODE(DISTURBED, 0); i++) {
		pid_t child;

		usleep(i * 1000);
		child = fork();
		if (!child)
			_exit(make_change(table, change));
		if (child < 0 || waitpid(child, &status, 0) != child)
			return false;
	}
	return status == W_EXITCODE(SEEN, 0);
}

static bool all_are_seen(const struct table *table, unsigned int groups)
{
	signal(SIGCHLD, SIG_DFL);
	for (const struct change *change = changes; change < changes + ARRAY_SIZE(changes);
	     change++) {
		if ((!is_filter(change) && !(groups & (GROUP_CREDS | GROUP_PATHS))) ||
		    is_seen(table, change))
			continue;
		if (getenv(VARIABLE_DEBUG))
			fail("the self-test could not see %s", change->name);
		errno = EOPNOTSUPP;
		return false;
	}
	return true;
}

/* On a table of its own, since another daemon may still have the real one. */
bool tracepoints_suffice(const struct bysyscall *programs, unsigned int groups)
{
	const int fd = table_create(SLOTS);
	struct table *table = mmap(NULL, TABLE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	const bool suffice = table != MAP_FAILED &&
			     !bpf_map_update_elem(bpf_map__fd(programs->maps.tables),
						  &(__u32){ HOST_TABLE }, &fd, BPF_ANY) &&
			     !run_program(bpf_program__fd(programs->progs.adopt)) &&
			     !run_program(bpf_program__fd(programs->progs.open_tables)) &&
			     all_are_seen(table, groups);

	munmap(table, TABLE_SIZE);
	close(fd);
	return suffice;
}

// SPDX-License-Identifier: MIT
/* Each call that forks, or changes a thread's privileges, runs with the flusher gone. */
#include "wrappers.h"

#include <grp.h>
#include <linux/capability.h>
#include <nss.h>
#include <pty.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

int capset(cap_user_header_t header, const struct __user_cap_data_struct *data);

/* Three times the flusher's rest after a pause. */
#define WATCH_MILLISECONDS 300

static int count_threads(void)
{
	struct stat threads;

	CHECK_OK(stat("/proc/self/task", &threads));
	return (int)threads.st_nlink - 2;
}

/* A flusher that ends of old age flushes first, and so cannot pass for one that was ended. */
static bool ends_the_flusher(hook_call *call)
{
	start_queued();
	if (count_threads() != 2 || !call_flushes(call))
		return false;
	CHECK_EQ(count_threads(), 1);
	expect_answers();
	return true;
}

static bool pauses_the_flusher(hook_call *call)
{
	if (!ends_the_flusher(call))
		return false;
	expect_queued_again((1 << CONNECTIONS) - 1);
	return true;
}

/* Nobody reaps the child, so it may still hold them. */
static bool releases_what_the_child_holds(hook_call *call)
{
	if (!ends_the_flusher(call))
		return false;
	expect_queued_again(0);
	return true;
}

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool ends_the_mode(hook_call *call)
{
	if (!ends_the_flusher(call))
		return false;
	make_all_readable();
	for (long start = milliseconds(), turns = 0;
	     turns < TURNS_TO_RECOVER || milliseconds() - start < WATCH_MILLISECONDS; turns++)
		CHECK_EQ(write_a_turn(), 0);
	return true;
}

static bool has_forked(pid_t child)
{
	if (!child)
		sys(SYS_exit_group, 0);
	return child > 0;
}

static bool has_no_terminals(void)
{
	return sys(SYS_openat, AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY) < 0 ||
	       access("/dev/pts/ptmx", F_OK);
}

static int own_namespace(void)
{
	return (int)sys(SYS_openat, AT_FDCWD, "/proc/self/ns/mnt", O_RDONLY);
}

/* Another module could ask a server, or end the flusher itself by calling prctl(). */
static bool reads_only_files(void)
{
	return !__nss_configure_lookup("group", "files") &&
	       !__nss_configure_lookup("initgroups", "files");
}

static struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
static const struct __user_cap_data_struct no_capabilities[2];

HOOK(fork, releases_what_the_child_holds, has_forked(hook()))
HOOK(_Fork, releases_what_the_child_holds, has_forked(hook()))
HOOK(forkpty, releases_what_the_child_holds,
     has_forked(hook(&(int){ 0 }, NULL, NULL, NULL)) || has_no_terminals())
HOOK(unshare, ends_the_mode, !hook(CLONE_FILES))

/* The kernel refuses these two to a process that has another thread. */
HOOK_AS(unshare_of_threads, unshare, "unshare", pauses_the_flusher, !hook(CLONE_THREAD))
HOOK(setns, ends_the_flusher, !hook(own_namespace(), CLONE_NEWNS))

HOOK(chroot, ends_the_flusher, !hook("/"))
HOOK(capset, ends_the_flusher, !hook(&header, no_capabilities))
HOOK(setgroups, ends_the_flusher, !hook(1, &(gid_t){ NOBODY }))
HOOK(initgroups, ends_the_flusher, reads_only_files() && !hook("root", NOBODY))
HOOK(setuid, pauses_the_flusher, !hook(NOBODY) && getuid() == NOBODY)
HOOK(seteuid, ends_the_flusher, !hook(NOBODY) && geteuid() == NOBODY)
HOOK(setreuid, ends_the_flusher, !hook(1, 2) && getuid() == 1 && geteuid() == 2)
HOOK(setresuid, ends_the_flusher, !hook(1, 2, 3) && getuid() == 1 && geteuid() == 2)
HOOK(setfsuid, ends_the_flusher, !hook(NOBODY) && sys(SYS_setfsuid, -1) == NOBODY)
HOOK(setgid, ends_the_flusher, !hook(NOBODY) && getgid() == NOBODY)
HOOK(setegid, ends_the_flusher, !hook(NOBODY) && getegid() == NOBODY)
HOOK(setregid, ends_the_flusher, !hook(1, 2) && getgid() == 1 && getegid() == 2)
HOOK(setresgid, ends_the_flusher, !hook(1, 2, 3) && getgid() == 1 && getegid() == 2)
HOOK(setfsgid, ends_the_flusher, !hook(NOBODY) && sys(SYS_setfsgid, -1) == NOBODY)

FOR_EACH_PAUSING(HAS_TEST)

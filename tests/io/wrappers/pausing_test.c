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
static bool ends_the_flusher(wrapper_call *call)
{
	start_queued();
	if (count_threads() != 2 || !call_flushes(call))
		return false;
	CHECK_EQ(count_threads(), 1);
	expect_answers();
	return true;
}

static bool pauses_the_flusher(wrapper_call *call)
{
	if (!ends_the_flusher(call))
		return false;
	expect_queued_again((1 << CONNECTIONS) - 1);
	return true;
}

/* Nobody reaps the child, so it may still hold them. */
static bool releases_what_the_child_holds(wrapper_call *call)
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

static bool ends_the_mode(wrapper_call *call)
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

WRAPPER(fork, releases_what_the_child_holds, has_forked(wrapper()))
WRAPPER(_Fork, releases_what_the_child_holds, has_forked(wrapper()))
WRAPPER(forkpty, releases_what_the_child_holds,
	has_forked(wrapper(&(int){ 0 }, NULL, NULL, NULL)) || has_no_terminals())
WRAPPER(unshare, ends_the_mode, !wrapper(CLONE_FILES))

/* The kernel refuses these two to a process that has another thread. */
WRAPPER_AS(unshare_of_threads, unshare, "unshare", pauses_the_flusher, !wrapper(CLONE_THREAD))
WRAPPER(setns, ends_the_flusher, !wrapper(own_namespace(), CLONE_NEWNS))

WRAPPER(chroot, ends_the_flusher, !wrapper("/"))
WRAPPER(capset, ends_the_flusher, !wrapper(&header, no_capabilities))
WRAPPER(setgroups, ends_the_flusher, !wrapper(1, &(gid_t){ NOBODY }))
WRAPPER(initgroups, ends_the_flusher, reads_only_files() && !wrapper("root", NOBODY))
WRAPPER(setuid, pauses_the_flusher, !wrapper(NOBODY) && getuid() == NOBODY)
WRAPPER(seteuid, ends_the_flusher, !wrapper(NOBODY) && geteuid() == NOBODY)
WRAPPER(setreuid, ends_the_flusher, !wrapper(1, 2) && getuid() == 1 && geteuid() == 2)
WRAPPER(setresuid, ends_the_flusher, !wrapper(1, 2, 3) && getuid() == 1 && geteuid() == 2)
WRAPPER(setfsuid, ends_the_flusher, !wrapper(NOBODY) && sys(SYS_setfsuid, -1) == NOBODY)
WRAPPER(setgid, ends_the_flusher, !wrapper(NOBODY) && getgid() == NOBODY)
WRAPPER(setegid, ends_the_flusher, !wrapper(NOBODY) && getegid() == NOBODY)
WRAPPER(setregid, ends_the_flusher, !wrapper(1, 2) && getgid() == 1 && getegid() == 2)
WRAPPER(setresgid, ends_the_flusher, !wrapper(1, 2, 3) && getgid() == 1 && getegid() == 2)
WRAPPER(setfsgid, ends_the_flusher, !wrapper(NOBODY) && sys(SYS_setfsgid, -1) == NOBODY)

FOR_EACH_PAUSING(HAS_TEST)

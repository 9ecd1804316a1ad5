// SPDX-License-Identifier: MIT
/* Privileges and namespaces change as they do in a program without the library's thread. */
#include <dirent.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>

#include "at_work.h"

#define DESCRIPTION_SIZE 4096
/* After a change the library starts no thread for a while, by the clock. */
#define TURNS_BETWEEN_NAPS 20

static int tasks; /* /proc/self/task, which a new root would hide */
static bool is_by_number;

#define CALL(name, ...) (is_by_number ? syscall(SYS_##name, __VA_ARGS__) : name(__VA_ARGS__))

/* libc has it, but no header for it. */
int capset(cap_user_header_t header, cap_user_data_t sets);

/* Returns false if the thread has ended. */
static bool describe(const char *thread, char *text)
{
	static const char *const links[] = { "root", "ns/mnt", "ns/net", "ns/user", "ns/uts" };
	static const char *const fields[] = { "\nUid",	  "\nGid",    "\nGroups", "\nCapInh",
					      "\nCapPrm", "\nCapEff", "\nCapBnd", "\nNoNewPrivs" };
	char path[300], status[DESCRIPTION_SIZE] = "";
	long fd, size;

	snprintf(path, sizeof(path), "%s/status", thread);
	fd = sys(SYS_openat, tasks, path, O_RDONLY);
	size = sys(SYS_read, fd, status, sizeof(status) - 1);
	sys(SYS_close, fd);
	for (size_t i = 0; size > 0 && i < ARRAY_SIZE(fields); i++) {
		const char *line = strstr(status, fields[i]);

		CHECK(line);
		text = mempcpy(text, line, strcspn(line + 1, "\n") + 1);
	}
	for (size_t i = 0; size > 0 && i < ARRAY_SIZE(links); i++) {
		struct stat target;

		snprintf(path, sizeof(path), "%s/%s", thread, links[i]);
		if (fstatat(tasks, path, &target, 0))
			return false;
		text += sprintf(text, " %lx:%lx", target.st_dev, target.st_ino);
	}
	*text = '\0';
	return size > 0;
}

static void describe_self(char *text)
{
	char id[16];

	snprintf(id, sizeof(id), "%ld", sys(SYS_gettid));
	CHECK(describe(id, text));
}

/* Returns how many threads there are. Each must have just what this one has. */
static int compare_threads(void)
{
	char own[DESCRIPTION_SIZE], other[DESCRIPTION_SIZE];
	DIR *list = fdopendir((int)sys(SYS_openat, tasks, ".", O_RDONLY));
	int count = 0;

	CHECK(list);
	describe_self(own);
	for (const struct dirent *entry; (entry = readdir(list));)
		if (entry->d_name[0] != '.' && describe(entry->d_name, other)) {
			CHECK_EQ(strcmp(own, other), 0);
			count++;
		}
	closedir(list);
	return count;
}

static void queue_with_a_thread(const struct queuing_mode *mode)
{
	for (long began = milliseconds_now(); has_time_left(began);) {
		if (!mode->gets_queued(TURNS_BETWEEN_NAPS))
			sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 10000000 }, NULL);
		else if (compare_threads() > 1)
			return;
		else
			mode->expect_output();
	}
}

static long set_capabilities(uint32_t wanted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { wanted, wanted, 0 } };

	return CALL(capset, &header, sets);
}

/* As setpriv(1) does. libc would abort if one of its threads could not follow. */
static long drop_root_but_keep_capabilities(void)
{
	return CALL(prctl, PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) ||
	       CALL(setresuid, NOBODY, NOBODY, NOBODY) || set_capabilities(1 << CAP_SETGID) ||
	       CALL(setresgid, NOBODY, NOBODY, NOBODY) || CALL(setgroups, 0, NULL);
}

static int other_mounts, other_network;

/* clang-format off */
#define FOR_EACH_CHANGE(X) \
	X(CALL(setuid, NOBODY)) \
	X(CALL(setgid, NOBODY)) \
	X(CALL(setreuid, NOBODY, NOBODY)) \
	X(CALL(setregid, NOBODY, NOBODY)) \
	X(CALL(setresuid, NOBODY, NOBODY, NOBODY)) \
	X(CALL(setresgid, NOBODY, NOBODY, NOBODY)) \
	X(CALL(setfsuid, NOBODY)) \
	X(CALL(setfsgid, NOBODY)) \
	X(is_by_number ? syscall(SYS_setresuid, -1, NOBODY, -1) : seteuid(NOBODY)) \
	X(is_by_number ? syscall(SYS_setresgid, -1, NOBODY, -1) : setegid(NOBODY)) \
	X(CALL(setgroups, 1, &(gid_t){ NOBODY })) \
	X(set_capabilities(0)) \
	X(drop_root_but_keep_capabilities()) \
	X(CALL(prctl, PR_CAPBSET_DROP, (long)CAP_SYS_ADMIN, 0L, 0L, 0L)) \
	X(CALL(prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L)) \
	X(CALL(chroot, SCRATCH)) \
	X(CALL(unshare, CLONE_FS) || CALL(chroot, SCRATCH)) \
	X(CALL(unshare, CLONE_NEWNS)) \
	X(CALL(unshare, CLONE_NEWNET | CLONE_NEWUTS)) \
	X(CALL(unshare, CLONE_NEWUSER)) \
	X(CALL(setns, other_mounts, CLONE_NEWNS)) \
	X(CALL(setns, other_network, CLONE_NEWNET))
/* clang-format on */

static void try_change(const struct queuing_mode *mode, int row)
{
	char before[DESCRIPTION_SIZE], after[DESCRIPTION_SIZE];
	int each = 0;

	tasks = open("/proc/self/task", O_RDONLY);
	mode->open();
	describe_self(before);
	queue_with_a_thread(mode);
#define MAKE_CHANGE(change) \
	if (row == each++)  \
		CHECK_EQ(change, 0);
	FOR_EACH_CHANGE(MAKE_CHANGE)
	compare_threads();
	describe_self(after);
	CHECK(strcmp(before, after) != 0);
	mode->expect_output();
	queue_with_a_thread(mode);
	mode->expect_output();
}

static void need_user_namespaces(void)
{
	pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(unshare(CLONE_NEWUSER));
	if (waitpid(child, &status, 0) < 0 || status)
		skip("there are no user namespaces");
}

static void try_every_change(const struct queuing_mode *mode, bool by_number)
{
#define ONE(change) 1,
	static const char rows[] = { FOR_EACH_CHANGE(ONE) };

	need_user_namespaces();
	is_by_number = by_number;
	enter_private_network();
	other_network = open("/proc/self/ns/net", O_RDONLY);
	other_mounts = open("/proc/self/ns/mnt", O_RDONLY);
	enter_private_network();
	CHECK_OK(unshare(CLONE_NEWNS));
	for (int row = 0; row < (int)ARRAY_SIZE(rows); row++)
		CHECK_IN_CHILD(try_change(mode, row), row);
}

TEST(no_thread_of_batch_keeps_what_is_dropped_by_name, IO("batch"))
{
	try_every_change(BATCH_MODE, false);
}

TEST(no_thread_of_batch_keeps_what_is_dropped_by_number, IO("batch"))
{
	try_every_change(BATCH_MODE, true);
}

TEST(no_thread_of_udp_keeps_what_is_dropped_by_name, IO("udp"))
{
	try_every_change(UDP_MODE, false);
}

TEST(no_thread_of_udp_keeps_what_is_dropped_by_number, IO("udp"))
{
	try_every_change(UDP_MODE, true);
}

static void drop_root(void)
{
	CHECK_OK(setuid(NOBODY));
}

TEST(root_can_be_dropped_by_a_thread_that_runs_no_loop, IO("batch"))
{
	tasks = open("/proc/self/task", O_RDONLY);
	connect_all();
	queue_with_a_thread(BATCH_MODE);
	finish_thread(start_thread(drop_root));
	CHECK_EQ(sys(SYS_getuid), NOBODY);
	compare_threads();
	expect_answers();
}

/* The kernel allows no new thread after this. */
TEST(a_server_goes_on_after_unsharing_its_pid_namespace, IO("batch"))
{
	long end = milliseconds_now() + 300;

	start_queued();
	CHECK_OK(unshare(CLONE_NEWPID));
	expect_answers();
	while (milliseconds_now() < end)
		CHECK(!gets_queued(1));
}

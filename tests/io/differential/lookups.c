// SPDX-License-Identifier: MIT
/* Steps on a small tree, and on the local time. Changes come by inline syscalls. */
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "program.h"

static const char *const names[] = { "tree/a/file", "tree/a/other", "tree/link", "tree/a",
				     "tree/link/file" };

static const char *absolute(long name, char path[static PATH_MAX])
{
	MUST(sys(SYS_getcwd, path, PATH_MAX - NAME_MAX));
	return strcat(strcat(path, "/"), names[name % ARRAY_SIZE(names)]);
}

/* tree [overlay]: the first makes the tree, and the second turns that into a lower layer. */
bool do_tree(const struct step *step)
{
	static const char *const folders[] = { "tree", "tree/a", "upper", "work" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		sys(SYS_mkdirat, AT_FDCWD, folders[i], 0777);
	sys(SYS_mknodat, AT_FDCWD, names[0], S_IFREG | 0666, 0);
	sys(SYS_symlinkat, "a", AT_FDCWD, names[2]);
	if (has(step, "overlay") && !state->has_overlay)
		state->has_overlay = !sys(SYS_mount, "overlay", "tree", "overlay", 0,
					  "lowerdir=tree,upperdir=upper,workdir=work,index=off");
	return true;
}

/* The numbers and times differ from run to run, so the kernel's own answer checks those. */
static long look_up_status(int fd, const char *path, int flags)
{
	struct stat ours = { .st_size = 0 }, kernels = ours;
	long result;

	begin_call();
	result = RESULT(fstatat(fd, path, &ours, flags));
	end_call(BYPASSED_LOOKUP, 1);
	sys(SYS_newfstatat, fd, path, &kernels, flags);
	kernels.st_atim = ours.st_atim;
	kernels.st_blocks = ours.st_blocks;
	if (memcmp(&ours, &kernels, sizeof(ours)) != 0)
		observe(" wrong=1");
	return result ?: ours.st_mode;
}

static long look_up(const struct step *step, const char *path)
{
	char text[64];

	if (has(step, "access"))
		return RESULT(access(path, X_OK));
	if (has(step, "readlink"))
		return RESULT(readlink(path, text, sizeof(text)));
	if (has(step, "fstat"))
		return look_up_status(state->file ?: -1, "", AT_EMPTY_PATH);
	return look_up_status(AT_FDCWD, path, has(step, "lstat") ? AT_SYMLINK_NOFOLLOW : 0);
}

/* look-up NAME TIMES [lstat|fstat|access|readlink] [relative] */
bool do_look_up(const struct step *step)
{
	char path[PATH_MAX];
	uint32_t hash = 0;

	absolute(step->numbers[0], path);
	for (long i = 0; i < (step->numbers[1] ?: 1); i++)
		hash = hash * 31 +
		       look_up(step, has(step, "relative") ? strstr(path, "tree/") : path);
	observe(" digest=%x", hash);
	return true;
}

static long change_contents(const struct step *step, const char *name)
{
	const long fd = sys(SYS_openat, AT_FDCWD, name, O_RDWR | O_CREAT | O_APPEND, 0666);
	long result = has(step, "open") ? fd < 0 : sys(SYS_write, fd, "x", 1);

	if (has(step, "store") && result > 0) {
		char *page = (char *)MUST(sys(SYS_mmap, NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0));

		*page = 'y';
		if (!has(step, "kept"))
			sys(SYS_munmap, page, 1);
	}
	if (has(step, "lease"))
		sys(SYS_fcntl, fd, F_SETLEASE, F_WRLCK);
	sys(SYS_close, fd);
	return result;
}

/* tree-change NAME OTHER open|append|store [kept]|lease|chmod|unlink|rename|link|symlink */
bool do_tree_change(const struct step *step)
{
	const char *name = names[step->numbers[0] % ARRAY_SIZE(names)];
	const char *other = names[step->numbers[1] % ARRAY_SIZE(names)];
	long result;

	if (has(step, "chmod"))
		result = sys(SYS_fchmodat, AT_FDCWD, name, step->numbers[1] % 2 ? 0777 : 0666);
	else if (has(step, "unlink"))
		result = sys(SYS_unlinkat, AT_FDCWD, name, 0);
	else if (has(step, "rename"))
		result = sys(SYS_renameat2, AT_FDCWD, name, AT_FDCWD, other, 0);
	else if (has(step, "link"))
		result = sys(SYS_linkat, AT_FDCWD, name, AT_FDCWD, other, 0);
	else if (has(step, "symlink"))
		result = sys(SYS_symlinkat, strrchr(other, '/') + 1, AT_FDCWD, name);
	else
		result = change_contents(step, name);
	observe_result("result", result);
	return true;
}

/* zone NUMBER: sets TZ, or with 0 leaves the choice to /etc/localtime. */
bool do_zone(const struct step *step)
{
	static const char *const zones[] = { NULL, "EST5EDT,M3.2.0,M11.1.0", "Europe/Istanbul",
					     "" };
	const char *zone = zones[step->numbers[0] % ARRAY_SIZE(zones)];

	MUST(zone ? setenv("TZ", zone, 1) : unsetenv("TZ"));
	return true;
}

/* time MOMENT TIMES mktime|localtime|tzset|FORMAT */
bool do_time(const struct step *step)
{
	/* A winter, a summer, and hours that Istanbul and New York repeated or skipped. */
	static const struct tm moments[] = {
		{ 0, 0, 12, 15, 0, 90, .tm_isdst = 0 },	  { 0, 0, 12, 15, 6, 110, .tm_isdst = -1 },
		{ 0, 30, 3, 31, 9, 110, .tm_isdst = -1 }, { 0, 30, 3, 28, 2, 110, .tm_isdst = -1 },
		{ 0, 30, 1, 7, 10, 121, .tm_isdst = -1 }, { 0, 0, 12, 15, 0, 60, .tm_isdst = 1 },
	};
	const long moment = step->numbers[0] % (long)ARRAY_SIZE(moments);
	char text[64] = "";
	long result = 0;

	for (long i = 0; i < (step->numbers[1] ?: 1); i++) {
		struct tm fields = moments[moment];

		if (has(step, "mktime"))
			result = mktime(&fields);
		else if (has(step, "localtime"))
			result = localtime(&(time_t){ moment * 333333333 })->tm_gmtoff;
		else if (has(step, "tzset"))
			tzset();
		else
			strftime(text, sizeof(text), step->words[0] ?: "", &fields);
	}
	observe(" result=%ld text=%s names=%s,%s", result, text, tzname[0], tzname[1]);
	return true;
}

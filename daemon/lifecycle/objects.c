// SPDX-License-Identifier: MIT
/* Chores with maps, programs and their pins. */
#include <bpf/bpf.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "instance.h"

int value_create(const char *name, const void *value, size_t size)
{
	const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(__u32), size, 1, NULL);

	return fd < 0 || bpf_map_update_elem(fd, &(__u32){ 0 }, value, BPF_ANY) ? -1 : fd;
}

bool value_read(int fd, void *value)
{
	const bool found = fd >= 0 && !bpf_map_lookup_elem(fd, &(__u32){ 0 }, value);

	if (fd >= 0)
		close(fd);
	return found;
}

int open_pin_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return bpf_obj_get(path);
}

int run_program_on(int fd, void *context, size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = context, .ctx_size_in = size);

	return bpf_prog_test_run_opts(fd, &run) ? -1 : (int)run.retval;
}

int run_program(int fd)
{
	const int result = run_program_on(fd, NULL, 0);

	if (result > 0)
		errno = EIO;
	return result ? -1 : 0;
}

int run_iterator(int link)
{
	const int fd = bpf_iter_create(link);
	ssize_t length;

	if (fd < 0)
		return -1;
	/* The kernel pauses after each million objects. */
	while ((length = read(fd, &(char){ 0 }, 1)) < 0 && errno == EAGAIN)
		continue;
	close(fd);
	return length < 0 ? -1 : 0;
}

size_t count_matches(const char *pattern)
{
	glob_t found;
	size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

int for_each_match(const char *pattern, int (*dispose)(const char *path))
{
	glob_t found;
	int error = 0;

	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc && !error; i++)
			if (dispose(found.gl_pathv[i]))
				error = fail(
					"cannot remove %s: %m; check that the mount is writable",
					found.gl_pathv[i]);
	globfree(&found);
	return error;
}

// SPDX-License-Identifier: MIT
/* Changes to configuration files. Some lie in a service's own folder, so no link is followed. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "units.h"

static struct edit {
	struct edit *next;
	char *path, *before; /* NULL if there was no file */
} * edits;

char *file_text(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat file;
	char *text = NULL;

	if (!fstat(fd, &file) && S_ISREG(file.st_mode)) {
		text = allocate(file.st_size + 1, 1);
		if (read(fd, text, file.st_size) < 0) {
			free(text);
			text = NULL;
		}
	}
	close(fd);
	return text;
}

/* It keeps the owner and the mode of the file that it replaces. */
static int replace(const char *path, const char *text)
{
	struct stat old = { .st_mode = 0644 };
	char *staged = text_of("%s.XXXXXX", path);
	const int fd = mkostemp(staged, O_CLOEXEC);
	int error = 0;

	lstat(path, &old);
	if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text) ||
	    fchown(fd, old.st_uid, old.st_gid) || fchmod(fd, old.st_mode & 0777) || fsync(fd) ||
	    rename(staged, path)) {
		error = fail("cannot write %s: %m", path);
		unlink(staged);
	}
	close(fd);
	free(staged);
	return error;
}

/* A folder of drop-ins comes with its first file, and goes with its last. */
static int put(const char *path, const char *text)
{
	char *copy = text_of("%s", path);
	const char *folder = dirname(copy);
	const bool is_for_drop_ins = strstr(folder, ".service.d");
	int error = 0;

	if (text && is_for_drop_ins && !mkdir(folder, 0755))
		chmod(folder, 0755);
	if (text)
		error = replace(path, text);
	else if (unlink(path) && errno != ENOENT)
		error = fail("cannot remove %s: %m", path);
	if (!text && is_for_drop_ins)
		rmdir(folder);
	free(copy);
	return error;
}

static bool are_same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

int edit_file(const char *path, const char *text)
{
	struct edit **last = &edits;
	struct stat file;

	if (!lstat(path, &file) && !S_ISREG(file.st_mode))
		return fail("%s is not a plain file; replace it with one", path);
	while (*last && strcmp((*last)->path, path) != 0)
		last = &(*last)->next;
	if (!*last) {
		*last = allocate(1, sizeof(**last));
		**last = (struct edit){ NULL, text_of("%s", path), file_text(path) };
	}
	return put(path, text);
}

void edits_report(void)
{
	for (const struct edit *edit = edits; edit; edit = edit->next) {
		char *now = file_text(edit->path);

		if (!are_same(now, edit->before))
			printf("bysyscall: %s %s\n",
			       !now	      ? "removed"
			       : edit->before ? "changed"
					      : "wrote",
			       edit->path);
		free(now);
	}
}

int edits_undo(void)
{
	int error = 0;

	for (const struct edit *edit = edits; edit; edit = edit->next) {
		char *now = file_text(edit->path);

		if (!are_same(now, edit->before))
			error |= put(edit->path, edit->before);
		free(now);
	}
	return error;
}

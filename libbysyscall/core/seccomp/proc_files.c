// SPDX-License-Identifier: MIT
#include "proc_files.h"

#include <string.h>

#include "query.h"
#include "sys.h"

#define PF_FORKNOEXEC 0x40

/* In /proc/PID/stat, counted from the state. */
enum {
	FIELD_PARENT = 1,
	FIELD_FLAGS = 6,
	FIELD_CHILD_FAULTS = 8,
	FIELDS
};

bool file_has(const char *path, const char *wanted)
{
	const long fd = open_as_the_loader_does(path);
	const char *next = wanted;
	char text[1024] = "";
	long length;

	while (fd >= 0 && *next && (length = sys(SYS_read, fd, text, sizeof(text))) > 0)
		for (long i = 0; i < length && *next; i++)
			next = text[i] == *next ? next + 1 : wanted + (text[i] == *wanted);
	if (fd >= 0)
		sys(SYS_close, fd);
	return !*next;
}

static size_t digits_at(const char *text)
{
	size_t length = 0;

	while (length < LONGEST_PID && text[length] >= '0' && text[length] <= '9')
		length++;
	return length;
}

static bool was_forked(const char *flags)
{
	unsigned long value = 0;

	for (; *flags >= '0' && *flags <= '9'; flags++)
		value = value * 10 + *flags - '0';
	return value & PF_FORKNOEXEC;
}

static bool is_client(const char *pid)
{
	char path[sizeof("/proc//maps") + LONGEST_PID] = "/proc/";
	char *end = path + sizeof("/proc");

	memcpy(end, pid, digits_at(pid));
	memcpy(end + digits_at(pid), "/maps", sizeof("/maps"));
	return file_has(path, "/libbysyscall") || file_has(path, "/bysyscall-runtime");
}

bool has_client_relatives(char pid[LONGEST_PID + 1])
{
	const long fd = open_as_the_loader_does("/proc/self/stat");
	char text[256] = "";
	const char *fields[FIELDS], *at = text;
	int count = 0;

	if (fd < 0)
		return false;
	sys(SYS_read, fd, text, sizeof(text) - 1);
	sys(SYS_close, fd);
	/* The name before them may hold anything. */
	for (const char *c = text; *c; c++)
		at = *c == ')' ? c : at;
	for (; *at && count < FIELDS; at++)
		if (*at == ' ')
			fields[count++] = at + 1;
	memcpy(pid, text, digits_at(text));
	pid[digits_at(text)] = '\0';
	return count == FIELDS &&
	       (*fields[FIELD_CHILD_FAULTS] != '0' || was_forked(fields[FIELD_FLAGS]) ||
		is_client(fields[FIELD_PARENT]));
}

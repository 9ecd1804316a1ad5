// SPDX-License-Identifier: MIT
/* The names of the syscalls, as the build machine's kernel headers have them. */
#include <bysyscall/hook.h>
#include <stddef.h>
#include <strings.h>
#include <sys/syscall.h>

#define NAME(name) char of_##name[sizeof(#name)];
union any_name {
#include "syscall_names.h"
};
#undef NAME

/* Not pointers, which the loader would have to relocate. */
#define NAME(name) [SYS_##name] = #name,
static const char names[][sizeof(union any_name)] = {
#include "syscall_names.h"
};

#define NAMED ((long)(sizeof(names) / sizeof(names[0])))

const char *bysyscall_name(long number)
{
	return number >= 0 && number < NAMED && names[number][0] ? names[number] : NULL;
}

long bysyscall_number(const char *name)
{
	for (long number = 0; *name && number < NAMED; number++)
		if (!strcasecmp(name, names[number]))
			return number;
	return -1;
}

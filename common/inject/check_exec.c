// SPDX-License-Identifier: MIT
/*
 * Looks at the program and the runtime before an exec. The tracer does this, because a process that
 * closes a file loses its POSIX locks on it.
 */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "notice.h"
#include "sys.h"
#include "tracer.h"

#define SCRIPT_DEPTH 4
#define BY_DESCRIPTOR "/proc/self/fd/"

/* The tracer closes all its descriptors together. */
static long open_file(int directory, const char *path)
{
	return sys(SYS_openat, directory, path, O_RDONLY | O_NONBLOCK);
}

static long open_program(int directory, const char *path)
{
	char text[32] = "", *name;

	if (*path)
		return open_file(directory, path);
	name = decimal(text + sizeof(text) - 1, (unsigned int)directory) - strlen(BY_DESCRIPTOR);
	/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the digits follow */
	return open_file(AT_FDCWD, memcpy(name, BY_DESCRIPTOR, strlen(BY_DESCRIPTOR)));
}

/* A traced exec would not get its privileges. */
static const char *why_program_is_unpatchable(long fd, int depth)
{
	char start[256] = "", *interpreter;
	struct stat file = { .st_mode = 0 };

	if (sys(SYS_fstat, fd, &file) || sys(SYS_pread64, fd, start, sizeof(start) - 1, 0) < 0)
		return "it cannot be read";
	if ((file.st_mode & S_ISUID) ||
	    (file.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) ||
	    sys(SYS_fgetxattr, fd, "security.capability", NULL, 0) > 0)
		return "it is setuid, setgid or has capabilities";
	if (!memcmp(start, ELFMAG, SELFMAG) && start[EI_CLASS] != ELFCLASS64)
		return "it is a 32-bit program";
	if (depth == SCRIPT_DEPTH || memcmp(start, "#!", 2) != 0)
		return NULL;

	interpreter = start + 2 + strspn(start + 2, " \t");
	interpreter[strcspn(interpreter, " \t\n")] = '\0';
	if (sys(SYS_faccessat, AT_FDCWD, interpreter, X_OK))
		return NULL;
	return why_program_is_unpatchable(open_file(AT_FDCWD, interpreter), depth + 1);
}

/* Its section headers come last. A mapping of a file that was cut short raises SIGBUS. */
static bool is_whole(long fd)
{
	Elf64_Ehdr header = { .e_shoff = 0 };
	char byte;

	return sys(SYS_pread64, fd, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       sys(SYS_pread64, fd, &byte, 1, header.e_shoff - 1) == 1;
}

/*
 * A seccomp filter that kills for one of these calls must kill the tracer now, and not the program
 * later. With these arguments they do nothing.
 */
static void try_later_calls(void)
{
	static const short numbers[] = {
		SYS_process_vm_writev, SYS_shmget,	   SYS_shmat, SYS_shmctl, SYS_shmdt,
		SYS_madvise,	       SYS_rt_sigtimedwait
	};

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		sys(numbers[i], INT_MIN);
}

const char *why_files_are_unpatchable(const struct tracer *tracer)
{
	const char *reason =
		why_program_is_unpatchable(open_program(tracer->directory, tracer->path), 0);

	/* Copies of the program's descriptors would keep its locks, ports and pipes open. */
	if (sys(SYS_close_range, 0, ~0U, 0))
		return "close_range() is denied";
	if (sys(SYS_prctl, PR_GET_SECCOMP))
		try_later_calls();
	if (!reason && !is_whole(open_file(AT_FDCWD, tracer->plan.runtime)))
		return "the runtime is missing or damaged; reinstall bysyscall";
	return reason;
}

/* SPDX-License-Identifier: MIT */
/* --io read: pread() on a hot file is a copy from a shared mapping. See docs/modes.md. */
#ifndef BYSYSCALL_IO_FILE_H
#define BYSYSCALL_IO_FILE_H

#include <signal.h>
#include <stdbool.h>
#include <sys/uio.h>

#include "compiler.h"

#pragma GCC visibility push(hidden)

/* Beyond this the copy is nearly all of the cost. */
#define LONGEST_READ 32768

/* read.c. Reads all @size bytes into @parts, or returns false: the caller asks the kernel. */
bool file_read(int fd, const struct iovec *parts, int count, size_t size, size_t offset);

/* files.c */
void file_closing(unsigned int fd);
/* Unmaps every file, and maps none again. The statistics show @why. */
void files_stop(const char *why);

/* faults.c */
static inline bool is_fault(long signal)
{
	return (int)signal == SIGBUS || (int)signal == SIGSEGV;
}

/* Set when the thread may have blocked SIGBUS or SIGSEGV since the daemon last looked. */
extern THREAD_LOCAL bool mask_in_doubt;
void mask_changing(long how, long set);
void context_changing(void);
void fault_unwrap(int signal);
/* sigaction() for those two signals, with our handler hidden. */
int fault_sigaction(int signal, const struct sigaction *action, struct sigaction *old);

#pragma GCC visibility pop

#endif

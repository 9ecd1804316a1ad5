/* SPDX-License-Identifier: MIT */
/* What the sources of the I/O library share. */
#ifndef BYSYSCALL_IO_H
#define BYSYSCALL_IO_H

#include <sys/uio.h>

#include "client.h"
#include "groups.h"
#include "wrapped.h"

#pragma GCC visibility push(hidden)

#define SERVED_ENUMERATOR(name) WRAPPED_##name,
#define NOTICED_ENUMERATOR(name, statement) WRAPPED_##name,
enum wrapped {
	FOR_EACH_SERVED(SERVED_ENUMERATOR) FOR_EACH_NOTICED(NOTICED_ENUMERATOR) WRAPPED_COUNT
};

/* Exports @function as @name, whatever libc's headers say of that. */
#define WRAP(name, function)                                             \
	EXPORT extern __typeof__(function) wrapped_##name __asm__(#name) \
		__attribute__((alias(#function)))

/* Never turned off, so that what is queued or read ahead is still served when the modes are. */
#define MODE_TRACK_SOCKETS (1U << 31)

/* modes.c */
extern unsigned int io_modes; /* none until the constructor has run */
extern size_t map_limit;
extern void *io_next[WRAPPED_COUNT];
void *io_resolve(enum wrapped which);

/* The definition that ours hides, with the type that libc declares. */
#define NEXT_ADDRESS(name) (LOAD(io_next[WRAPPED_##name]) ?: io_resolve(WRAPPED_##name))
#define NEXT(name) ((__typeof__(name) *)NEXT_ADDRESS(name))

enum tally {
	TALLY_PREAD,
	TALLY_COALESCED,
	TALLY_CORKS,
	TALLY_WRITES,
	TALLY_READS,
	TALLY_DATAGRAMS_IN,
	TALLY_DATAGRAMS_OUT,
	TALLY_COUNT
};

extern uint64_t tallies[TALLY_COUNT];
extern const char *excuses[TALLY_COUNT];

static inline void tally(enum tally which, unsigned int count)
{
	if (options.stats)
		__atomic_add_fetch(&tallies[which], count, __ATOMIC_RELAXED);
}

/* For the fortified variants. */
_Noreturn void __chk_fail(void) __attribute__((visibility("default")));

static inline void check_room(size_t size, size_t room)
{
	if (size > room)
		__chk_fail();
}

/* loops.c */
bool sockets_start(void);
/* The thread is jumping, perhaps out of a signal handler that interrupted us. */
void loops_abandon(void);

/* sockets.c. Each is told just before the event. */
void socket_closing(unsigned int fd);
/* Something that we cannot follow will use it, so it gets plain syscalls from now on. */
void socket_escaping(unsigned int fd);
/* That, and another descriptor will reach it. */
void socket_sharing(unsigned int fd);
/* It will be examined again. */
void socket_changing(unsigned int fd);
void thread_blocking(void);
void process_sharing(bool by_vfork);
void process_replacing(void);
void process_ending(void);
/* From now on nothing is held or read ahead, and we make no syscall of our own. */
void sockets_stop(void);
/* No descriptor from here up is known. */
unsigned int sockets_limit(void);

/* bequests.c */
void inherit_after_exec(void);

/* controls.c. Before a duplicate of @fd takes the place of @replaced. */
void duplicating(int fd, int replaced);

/* noticed.c */
void descriptor_closing(long fd);
void io_before_syscall(int number, long a, long b, long c);

/* files.c */
void file_closing(unsigned int fd);

/* faults.c */
#define FAULT_SIGNALS (1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))

/* Set when the thread may have blocked SIGBUS or SIGSEGV since the daemon last looked. */
extern THREAD_LOCAL bool mask_in_doubt;
bool faults_arm(void);
void mask_changing(long how, long set);
void context_changing(void);
void handler_escaping(long signal);

/* Returns false if the copy faulted, or if @sentinel does, before it or after. */
bool copy_guarded(const struct iovec *parts, int count, const char *from, size_t size,
		  const char *sentinel);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/* What every part of the I/O library uses: the modes that are on, and libc's own definitions. */
#ifndef BYSYSCALL_IO_H
#define BYSYSCALL_IO_H

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/uio.h>

#include "compiler.h"
#include "core/options.h"
#include "core/seccomp/seccomp.h"
#include "core/symbols/next.h"
#include "names.h"
#include "wrapped.h"

/* Before glibc 2.34 these are in libpthread. A program without it gets no mode. */
#pragma weak pthread_key_create
#pragma weak pthread_once
#pragma weak pthread_setspecific
#pragma weak pthread_testcancel

#pragma GCC visibility push(hidden)

/* `make CHECKED=1` builds a library that starts at once, and checks each answer that it gives. */
#ifndef CHECKED
#define CHECKED 0
#endif
#define WARM_UP(usual) (CHECKED ? 1 : (usual))

/* check.c */
/* Brackets the syscalls of a check, so that a tracer can tell them from the rest. */
void check_begin(void);
void check_end(void);
/* A change may be under way. This waits for that, and ends the program after many @tries. */
void check_mismatch(unsigned int tries, const char *what);

/* next.c */
#define WRAPPED_ENUMERATOR(name, ...) WRAPPED_##name,
#define OLD_ENUMERATOR(name, ...) WRAPPED_old_##name,
#define TRY_ENUMERATOR(name, try) WRAPPED_##try,
enum wrapped {
	FOR_EACH_WRAPPED(WRAPPED_ENUMERATOR)
	FOR_EACH_VERSIONED(OLD_ENUMERATOR) FOR_EACH_LOCKING(TRY_ENUMERATOR) WRAPPED_COUNT
};

extern void *io_next[WRAPPED_COUNT];
void io_resolve_all(void);
void *io_resolve(enum wrapped which);

/* The definition that ours hides, with the type that libc declares. */
#define NEXT_ADDRESS(name) (LOAD(io_next[WRAPPED_##name]) ?: io_resolve(WRAPPED_##name))
#define NEXT(name) ((__typeof__(name) *)NEXT_ADDRESS(name))

/* Exports @function as @name, whatever libc's headers say of that. */
#define WRAP(name, function)                                             \
	EXPORT extern __typeof__(function) wrapped_##name __asm__(#name) \
		__attribute__((alias(#function)))

#define WRAP_ALIAS(name) WRAP(__##name, wrap_##name);

/* Whether no other library comes between the wrappers of the paths mode and libc. */
bool io_lookups_reach_libc(void);

/* Whether the socket modes must hear of each call to a function of this name, or to its alias. */
bool io_name_reaches_sockets(const char *name);

static inline bool is_kernels_stat_version(long version)
{
	return (unsigned int)version <= ARCH_LAST_STAT_VERSION;
}

/* stand_ins.c */
/* NULL, unless a syscall does all that the function would. */
void *syscall_stand_in(enum wrapped which);
/* For the rest, until the program loads a library that has them. */
void *interim_stand_in(enum wrapped which, const char *name);

/* modes.c */
#define QUEUING_MODES (MODE_BATCH | MODE_UDP)
#define FLUSHER_MODES (QUEUING_MODES | MODE_LOCAL)
#define SOCKET_MODES (MODE_COALESCE | FLUSHER_MODES | MODE_PACKETS)

/* The two below are no modes of the user's. This one is for bysyscall/batch.h. */
#define MODE_BY_HAND (1U << 30)
/* This outlasts the modes if packets read ahead, or late errors, have yet to reach the program. */
#define MODE_TRACK_SOCKETS (1U << 31)

/*
 * A mode that is ready follows the program, so that it can be switched on at any time. Each is
 * ready from the constructor until it stands aside.
 */
extern unsigned int ready_modes;

static inline bool mode_is_ready(unsigned int modes)
{
	return LOAD(ready_modes) & modes;
}

/* None while the process is paused. */
static inline unsigned int modes_on(void)
{
	return LOAD(ready_modes) & switches_modes(switches_now());
}

static inline bool mode_is_on(unsigned int modes)
{
	return modes_on() & modes;
}

/* Its calls are counted even while it is off, as the measure of the program's work. */
static inline bool mode_must_look(unsigned int mode)
{
	return mode_is_on(mode) || (is_counting() && mode_is_ready(mode));
}

/* Ends each reason that holds only for want of load. */
#define MORE_LOAD "; more load would do it"
#define UNDER_SECCOMP "a seccomp filter is in force; see BYSYSCALL_SECCOMP in libbysyscall(7)"

/* The program has just installed @filter, and every socket has been released. */
void modes_note_filter(const struct sock_fprog *filter);
/* Turns @modes off for good. The statistics say @why. */
void modes_stand_aside(unsigned int modes, const char *why);
/* The same as the process exits, which needs no reason. */
void modes_end(unsigned int modes);
void modes_explain(unsigned int modes, const char *why);
/* From required_syscalls.h. */
unsigned int modes_needs_to_start(unsigned int modes);
/* Those that the inherited filters allow. The statistics say why the others are off. */
unsigned int modes_permitted(unsigned int modes);
/* Whether the socket modes may make syscalls of their own. If not, they now stand aside. */
bool modes_check_seccomp(void);
/* Why a watch has no fingerprint. */
const char *descriptor_reason(const struct watch *watch);
/* Lets the command find the modes and their counters. */
void modes_publish(void);

enum counter {
	COUNTER_PREAD,
	COUNTER_COALESCED,
	COUNTER_CORKS,
	COUNTER_WRITES,
	COUNTER_READS,
	COUNTER_DATAGRAMS_IN,
	COUNTER_DATAGRAMS_OUT,
	COUNTER_LOCAL_WRITES,
	COUNTER_LOCAL_READS,
	COUNTER_LOOKUPS,
	COUNTER_ZONE,
	COUNTERS
};

extern struct call_count io_counts[COUNTERS];
extern const char *fallback_reasons[COUNTERS];

static inline void counter_see(enum counter which)
{
	if (is_counting())
		count_in_table(&io_counts[which].seen);
}

static inline void counter_add(enum counter which, unsigned int count)
{
	if (is_counting())
		__atomic_add_fetch(&io_counts[which].bypassed, count, __ATOMIC_RELAXED);
}

/* Says why a call has gone to the kernel, unless its mode has a reason for being off. */
void counter_store_reason(enum counter which, const char *why);
#define counter_explain(which, why) (is_counting() ? counter_store_reason(which, why) : (void)0)

/* Some output was held back for so long. */
void note_delay(uint64_t nanoseconds);
/* CLOCK_MONOTONIC by a syscall, for the flusher, which may not call libc. */
uint64_t true_time(void);

/* memory.c */
extern int inbox_limit; /* no loop from here up has read packets ahead */
/* Maps zeroed memory into @slot, unless some is there. A forked child finds it zeroed again. */
void *memory_reserve(void *slot, size_t size);
/* Whether the program's memory can be touched where the kernel would give EFAULT instead. */
bool memory_is_readable(const void *start, size_t size);
bool memory_is_writable(void *start, size_t size);

#pragma GCC visibility pop

#endif

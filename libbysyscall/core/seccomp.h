/* SPDX-License-Identifier: MIT */
/* What the process's seccomp filters let the library do. */
#ifndef BYSYSCALL_SECCOMP_H
#define BYSYSCALL_SECCOMP_H

#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "compiler.h"
#include "inquire.h"
#include "reasons.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

/*
 * For the constructor, while the only filters are those that let the loader run. It asks only if
 * there are I/O needs, or the user vouches for a filter. Other I/O needs then count as refused.
 */
void seccomp_ask_early(void);
/* The I/O library overrides this. */
unsigned int io_needs(void);

/* Whether the library must make no syscall of its own, and give no answer. */
bool seccomp_forbids(void);
/* Which of these needs a filter of any thread refuses, as far as we know. */
unsigned int seccomp_refused(unsigned int needs);
void seccomp_note_refusals(unsigned int needs);
/* Those of a reply, and the I/O needs if there are filters that nobody has asked about them. */
void seccomp_note_reply(const struct inquiry *reply);
/* Whether the process has inherited a filter about which the daemon can tell us. */
bool seccomp_is_vetted(void);
/* Why the socket modes may make no syscall of their own now. Only REASON_SECCOMP is for good. */
enum reason seccomp_check_sockets(void);
/* Whether it can be opened, if it is safe to try. */
bool seccomp_may_open(const char *path);

/* If this gives no reason, the caller may make syscalls until seccomp_leave(). */
enum reason seccomp_enter(void);
/* The same. If it has just found an inherited filter, it leaves @inquiry open. */
enum reason seccomp_enter_to_enrol(struct open_inquiry *inquiry);
/* The same, for what needs no daemon unless there is a filter to vet. */
enum reason seccomp_enter_alone(unsigned int needs);
/* Afterwards, with no syscall: whether a later filter may refuse them. */
bool seccomp_may_refuse(unsigned int needs);
void seccomp_leave(bool enrolled);

/*
 * Until a confined process has a mark, nothing tells it of a later filter. So one thread tries to
 * get the mark, and from then on the lockout is the reason that seccomp_enter() gives.
 */
bool seccomp_begin_lockout(void);
void seccomp_set_lockout(enum reason reason);
enum reason seccomp_lockout(void);

/* These go around a call that asks for a filter. */
void seccomp_before_install(bool on_all_threads);
void seccomp_after_install(bool has_succeeded);
/* Instead, if the user vouches for it. We can still see what it refuses, unless it is NULL. */
void seccomp_note_trusted(const struct sock_fprog *filter);

/*
 * Whether this syscall, if it succeeds, restricts those that follow. Syscall User Dispatch does, as
 * a filter would. libseccomp's probes, with a NULL program or stray flags, cannot succeed.
 */
static ALWAYS_INLINE bool installs_filter(int number, long a, long b, long c)
{
	if (number == SYS_seccomp)
		return (int)a == SECCOMP_SET_MODE_STRICT ? !(int)b && !c
							 : (int)a == SECCOMP_SET_MODE_FILTER && c;
	if (number == SYS_prctl && (int)a == PR_SET_SECCOMP)
		return b == SECCOMP_MODE_STRICT || c;
	return number == SYS_prctl && (int)a == PR_SET_SYSCALL_USER_DISPATCH && b;
}

/* Of a call that installs_filter(). NULL for strict mode, and for Syscall User Dispatch. */
static inline const struct sock_fprog *filter_program(int number, long a, long b, long c)
{
	const bool has_program = number == SYS_seccomp
					 ? (int)a == SECCOMP_SET_MODE_FILTER
					 : (int)a == PR_SET_SECCOMP && b == SECCOMP_MODE_FILTER;

	return has_program ? (const struct sock_fprog *)c : NULL;
}

#pragma GCC visibility pop

#endif

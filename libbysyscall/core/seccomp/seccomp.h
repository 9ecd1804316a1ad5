/* SPDX-License-Identifier: MIT */
/* What the process's seccomp filters let the library do. */
#ifndef BYSYSCALL_SECCOMP_H
#define BYSYSCALL_SECCOMP_H

#include <linux/rseq.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "compiler.h"
#include "core/report/reasons.h"
#include "query.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

/* The needs beyond answers that this process has. The I/O library overrides the function. */
extern unsigned int seccomp_wanted;
unsigned int io_needs(void);
/* Whether there was a filter at the start. */
extern bool seccomp_is_inherited;

/* What the whole process has lost, for good. */
extern unsigned int refused_needs;
#define seccomp_refused(needs) (__atomic_load_n(&refused_needs, __ATOMIC_SEQ_CST) & (needs))

/* Whether this thread may have lost any, as far as can be told with no syscall. */
bool seccomp_may_refuse(unsigned int needs);
void seccomp_note_refusals(unsigned int needs);
/* @reply is NULL if no daemon has answered. */
void seccomp_note_inherited(const struct connect_query *reply);
/* The program has installed @filter through libc. NULL is for what has no program. */
void seccomp_note_filter(const struct sock_fprog *filter);

/* A word of the table, which the daemon changes before a filter can refuse a call of ours. */
struct guard {
	const __u32 *word;
	__u32 value;
};

/* Why the thread may not make the calls of an enrolment. If it may, they need @guard. */
enum reason seccomp_check_enrolment(struct guard *guard);
/* Whether the thread's slot allows the calls of these needs, which then take @guard. */
bool seccomp_check_slot(unsigned int needs, struct guard *guard);
void seccomp_offer_witness(const struct enrol_reply *reply, uint64_t epoch);

/* NOLINTBEGIN(bugprone-reserved-identifier): from glibc 2.35 */
EXPORT extern const ptrdiff_t __rseq_offset __attribute__((weak));
EXPORT extern const unsigned int __rseq_size __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier) */

/*
 * Gives -EAGAIN if the guard has changed. Another thread, or a signal handler, can add a filter at
 * any moment, so where libc allows, neither a signal nor preemption can part check and call.
 */
static ALWAYS_INLINE long guarded_call(struct guard guard, long number, long a, long b, long c,
				       long d, long e)
{
	char *area = &__rseq_size && __rseq_size ? __builtin_thread_pointer() : NULL;
	unsigned long unregistered;

	require_row(number, a, b, c, d);
	return arch_syscall_if(
		guard.word, guard.value,
		area ? (void *)(area + __rseq_offset + offsetof(struct rseq, rseq_cs))
		     : &unregistered,
		number, a, b, c, d, e, 0);
}

/* These keep libc's call for a filter on all threads apart from any syscall of our own. */
bool own_calls_begin(void);
void own_calls_end(void);
void filter_for_all_begin(void);
void filter_for_all_end(void);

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

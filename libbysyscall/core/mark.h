/* SPDX-License-Identifier: MIT */
/* The library's side of marks.h. */
#ifndef BYSYSCALL_MARK_H
#define BYSYSCALL_MARK_H

#include "inquiry.h"

#pragma GCC visibility push(hidden)

enum mark_state {
	MARK_ABSENT, /* the process has never had a table */
	MARK_UNCHANGED,
	MARK_UNWATCHED, /* no daemon would change it */
	MARK_CHANGED,
};

/* After a confined enrolment, with the first chunk of the table that the reply names. */
void mark_follow(const union chunk *chunk, const struct inquiry *reply);
/* The instance of the table that holds the mark, or zero. */
__u64 mark_instance(void);
enum mark_state mark_check(void);

#pragma GCC visibility pop

#endif

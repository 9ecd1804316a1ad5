/* SPDX-License-Identifier: MIT */
/* The paths mode, as its wrappers see it. */
#ifndef BYSYSCALL_IO_PATHS_H
#define BYSYSCALL_IO_PATHS_H

#include <time.h>

#include "io/io.h"

#pragma GCC visibility push(hidden)

enum lookup_kind {
	LOOKUP_STAT,
	LOOKUP_STATX,
	LOOKUP_ACCESS,
	LOOKUP_READLINK,
	LOOKUP_OPEN, /* only its failure is kept */
	LOOKUP_GETCWD,
	LOOKUP_ZONE, /* that libc has loaded the present /etc/localtime */
};

/* With the path, all that its answer depends on. An empty path means the descriptor itself. */
struct lookup {
	int kind, fd;
	int flags;  /* AT_ flags, or for an open its O_ flags */
	int detail; /* the mask of a statx, or the mode of an access */
};

/* A call in progress. */
struct attempt {
	struct lookup lookup;
	const char *path;
	void *buffer;
	size_t room;
	/* Filled in by paths_answer(). */
	uint64_t hash; /* zero if the call is none for us */
	size_t length;
	long result; /* as the kernel gives it */
};

/* Returns whether it has answered. If not, make the call, and then tell paths_note(). */
bool paths_answer(struct attempt *attempt);
void paths_note(struct attempt *attempt, long result);

/* zone.c */
/* From when the mode is first on, or counted. After that, what we know of libc's zone must stay
 * true. */
bool zone_is_followed(void);
/* In place of libc's functions. */
struct tm *zone_localtime(const time_t *time);
time_t zone_mktime(struct tm *fields);
void zone_tzset(void);
/* Whether libc's time zone is up to date, so that a call need not make it look. */
bool zone_is_loaded(void);
/* Before a call in which libc may load the zone, and perhaps call its own mktime(). */
void zone_hand_over(bool may_make_time);

/* wrap/lookups.c */
long statx_by_number(long fd, long path, long flags, long mask, long status);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/*
 * How a confined process learns, with no syscall, that it may have a filter that nobody has vetted.
 *
 * A process and its forked descendants are a family until they exec. When one of them adds a
 * filter, a hook changes the family's mark in their table. The table may outlast its daemon. The
 * next daemon then adopts it as a former table, and goes on changing its marks. It also takes a
 * census, for the filters that came while no hook was there.
 */
#ifndef BYSYSCALL_MARKS_H
#define BYSYSCALL_MARKS_H

#include "layout.h"

#define EXIT_COUNTERS (CHUNK_COUNTERS / 2)
#define CENSUS_ENTRIES (EXIT_COUNTERS * sizeof(__u32))
#define MARK_CELLS (CHUNK_CELLS / 4)
#define CLIENT_WORDS (CHUNK_CELLS / 4)
#define FIRST_MARK 2

enum marks_state {
	MARKS_UNUSED, /* by any confined client */
	MARKS_CURRENT,
	MARKS_UNWATCHED,
	MARKS_FORMER,
};

/* Families whose hashes collide take turns at one cell. */
union mark {
	struct {
		__u16 filters; /* how many have been added */
		__u16 turn;
		__u32 family;
	};
	__u64 whole;
};

static inline union mark mark_after_filter(union mark mark, __u32 family)
{
	mark.turn += mark.family != family;
	mark.family = family;
	mark.filters++;
	return mark;
}

/* CHUNK_EXITS of a table. */
struct marks {
	/* Once the daemon has stopped, the most filters that any member of a family has. */
	__u8 census[CENSUS_ENTRIES]; /* until then, the exit counters */
	union {
		struct {
			__u64 state;
			__u64 tenant; /* a hash, or zero for the host's table */
		};
		union mark cells[MARK_CELLS]; /* from FIRST_MARK on */
	};
	/* A Bloom filter of the families that have enrolled. No other takes a turn at a cell. */
	__u64 clients[CLIENT_WORDS];
};

_Static_assert(sizeof(struct marks) == CHUNK_SIZE, "it is a chunk");

#define CENSUS_INDEX(family) ((family) / 2 % CENSUS_ENTRIES)

#endif

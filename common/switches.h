/* SPDX-License-Identifier: MIT */
/* What an operator can change in a running process: its I/O modes, and whether it is paused. */
#ifndef BYSYSCALL_SWITCHES_H
#define BYSYSCALL_SWITCHES_H

#include <stdbool.h>
#include <stdint.h>

struct setting {
	uint8_t modes, is_paused;
};

/* A trial's modes are those that it flips. It has bytes of its own, and so can undo nothing else.
 */
union switches {
	struct {
		struct setting lasting;
		union trial {
			struct setting changes;
			uint16_t is_on;
		} trial;
	};
	uint32_t word;
};

static inline bool switches_are_paused(union switches switches)
{
	return switches.word & (union switches){ { { 0, UINT8_MAX }, { { 0, UINT8_MAX } } } }.word;
}

static inline unsigned int switches_modes(union switches switches)
{
	return switches_are_paused(switches)
		       ? 0
		       : switches.lasting.modes ^ switches.trial.changes.modes;
}

/*
 * The lasting part must outlive an exec, even with no daemon. So the command also keeps it in the
 * soft limit on file locks, which is inherited, and which Linux has ignored since 2.4.
 */
#define BEQUEST_TAG 0x3b75ca11

union bequest {
	struct {
		uint8_t added, removed, is_paused, unused;
		uint32_t tag;
	};
	uint64_t limit;
};

#endif

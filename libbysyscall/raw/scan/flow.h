/* SPDX-License-Identifier: MIT */
/* Which bytes of one function are instructions, found by following its branches. */
#ifndef BYSYSCALL_RAW_FLOW_H
#define BYSYSCALL_RAW_FLOW_H

#include "sites.h"

#define LONGEST_FUNCTION 65536

/* What is known of a byte. */
enum {
	FLOW_LENGTH = 0x0f, /* of the instruction that starts here */
	FLOW_ENDS = 0x10,   /* it does not fall through */
	FLOW_FIXED = 0x20,  /* it cannot be moved to a stub */
	FLOW_TARGET = 0x40, /* a branch leads here */
	FLOW_TAKEN = 0x80,  /* padding that a site has claimed */
};

struct flow {
	const uint8_t *bytes; /* of the file */
	size_t start, end;
	/* Go's runtime dies on a signal between functions. But it never jumps into one. */
	bool is_go;
	size_t dirty; /* the notes from here on are zero */
	uint8_t notes[LONGEST_FUNCTION];
};

void flow_trace(struct flow *flow, size_t start, size_t end);
/* Whether an instruction starts at, and whether one includes, a position. */
bool flow_reaches(const struct flow *flow, size_t position);
bool flow_covers(const struct flow *flow, size_t position);

/* Fills in how to divert the instruction at site->syscall, which the flow reaches. */
void flow_plan(struct flow *flow, struct recorded_site *site);

#endif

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
	FLOW_TAKEN = 0x80,  /* padding that a site has claimed, or a constant */
};

struct flow {
	const uint8_t *bytes; /* of the file */
	size_t start, end;
	/* Go's runtime dies on a signal between functions. But it never jumps into one. */
	bool is_go;
	size_t dirty; /* the notes from here on are zero */
	uint8_t notes[LONGEST_FUNCTION];
};

static inline uint8_t *flow_note(struct flow *flow, size_t position)
{
	size_t index = position - flow->start;

	flow->dirty = index < flow->dirty ? flow->dirty : index + 1;
	return &flow->notes[index];
}

static inline bool flow_has(const struct flow *flow, size_t position, uint8_t note)
{
	return position >= flow->start && position < flow->end &&
	       (flow->notes[position - flow->start] & note);
}

/* Whether an instruction starts at, and whether one includes, a position. */
static inline bool flow_reaches(const struct flow *flow, size_t position)
{
	return flow_has(flow, position, FLOW_LENGTH);
}

static inline bool flow_covers(const struct flow *flow, size_t position)
{
	for (size_t back = 0; back < FLOW_LENGTH; back++)
		if (flow_reaches(flow, position - back) &&
		    (flow->notes[position - back - flow->start] & FLOW_LENGTH) > back)
			return true;
	return false;
}

static inline void flow_begin(struct flow *flow, size_t start, size_t end)
{
	flow->start = start;
	flow->end = end - start < LONGEST_FUNCTION ? end : start + LONGEST_FUNCTION;
	memset(flow->notes, 0, flow->dirty);
	flow->dirty = 0;
}

/* The rest is the architecture's. */
typedef void position_visitor(size_t position, void *context);
/* All that looks like a syscall instruction, in order. */
void flow_visit_candidates(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
			   void *context);
/* The targets of all that looks like a call. */
void flow_visit_calls(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
		      void *context);
void flow_trace(struct flow *flow, size_t start, size_t end);
/* Fills in how to divert the instruction at site->syscall, which the flow reaches. */
void flow_plan(struct flow *flow, struct recorded_site *site);

#endif

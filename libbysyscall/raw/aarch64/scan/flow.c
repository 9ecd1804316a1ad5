// SPDX-License-Identifier: MIT
#include "raw/scan/flow.h"

#include "branches.h"

#define MOST_PENDING 4096
#define LONGEST_SEARCH 16 /* for the instruction that loads the number */
#define NUMBER_REGISTER 8

void flow_visit_candidates(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
			   void *context)
{
	for (size_t at = (start + 3) & ~3UL; at + SYSCALL_SIZE <= end; at += SYSCALL_SIZE)
		if (word_at(bytes + at) == SVC)
			visit(at, context);
}

void flow_visit_calls(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
		      void *context)
{
	long distance;

	for (size_t at = (start + 3) & ~3UL; at + SYSCALL_SIZE <= end; at += SYSCALL_SIZE)
		if (is_direct_call(word_at(bytes + at)) &&
		    branch_distance(word_at(bytes + at), &distance))
			visit(at + distance, context);
}

/* Where an ldr takes a constant from, among the code. Else 0. */
static size_t literal_of(uint32_t word, size_t at)
{
	return IS(word, 0x3b000000, 0x18000000) ? at + 4 * signed_field(word, 5, 19) : 0;
}

/* Returns whether it has met a jump through a register. */
static bool trace_from(struct flow *flow, size_t first)
{
	uint32_t pending[MOST_PENDING] = { first - flow->start };
	bool has_table = false;

	for (size_t count = 1; count;) {
		for (size_t at = flow->start + pending[--count];
		     at + SYSCALL_SIZE <= flow->end && !flow_reaches(flow, at);
		     at += SYSCALL_SIZE) {
			const uint32_t word = word_at(flow->bytes + at);
			long distance;

			*flow_note(flow, at) |=
				SYSCALL_SIZE | (falls_through(word) ? 0 : FLOW_ENDS);
			has_table |= is_indirect_jump(word);
			if (literal_of(word, at) - flow->start < flow->end - flow->start)
				*flow_note(flow, literal_of(word, at)) |= FLOW_TAKEN;
			if (!is_direct_call(word) && branch_distance(word, &distance) &&
			    at + distance - flow->start < flow->end - flow->start) {
				*flow_note(flow, at + distance) |= FLOW_TARGET;
				if (count < MOST_PENDING)
					pending[count++] = at + distance - flow->start;
			}
			if (!falls_through(word))
				break;
		}
	}
	return has_table;
}

/* The cases of a switch are reached through a register. They follow code that does not fall
 * through. */
void flow_trace(struct flow *flow, size_t start, size_t end)
{
	flow_begin(flow, start, end);
	if (start % SYSCALL_SIZE || !trace_from(flow, start))
		return;
	for (size_t at = start + SYSCALL_SIZE;
	     at < flow->end && at - start < flow->dirty + SYSCALL_SIZE; at += SYSCALL_SIZE)
		if (flow_has(flow, at - SYSCALL_SIZE, FLOW_ENDS) && !flow_reaches(flow, at) &&
		    !flow_has(flow, at, FLOW_TAKEN)) {
			*flow_note(flow, at) |= FLOW_TARGET;
			trace_from(flow, at);
		}
}

/* In doubt, it does. A pair's second register, and an exclusive store's status, are in other
 * fields. */
static bool may_change_number(uint32_t word)
{
	const bool moves_memory = IS(word, 0x0a000000, 0x08000000);

	return (word & 31) == NUMBER_REGISTER || is_direct_call(word) || is_indirect_call(word) ||
	       (moves_memory &&
		((word >> 5 & 31) == NUMBER_REGISTER || (word >> 10 & 31) == NUMBER_REGISTER ||
		 (word >> 16 & 31) == NUMBER_REGISTER));
}

void flow_plan(struct flow *flow, struct recorded_site *site)
{
	site->lead = site->syscall;
	for (size_t at = site->syscall; !flow_has(flow, at, FLOW_TARGET) &&
					flow_reaches(flow, at - SYSCALL_SIZE) &&
					site->syscall - at < LONGEST_SEARCH * SYSCALL_SIZE;) {
		const uint32_t word = word_at(flow->bytes + (at -= SYSCALL_SIZE));

		if (IS(word, 0x7fe0001f, 0x52800000 | NUMBER_REGISTER)) /* mov x8, #number */
			site->number = (int32_t)(word >> 5 & 0xffff);
		if (may_change_number(word))
			return;
	}
}

size_t lead_describe(const uint8_t *file, struct recorded_site *site, uint8_t code[LONGEST_CODE])
{
	(void)file;
	(void)site;
	(void)code;
	return 0;
}

// SPDX-License-Identifier: MIT
#include "raw/scan/flow.h"

#include <emmintrin.h>

#include "decode.h"
#include "lead.h"

#define CALL_OPCODE 0xe8
#define RET_OPCODE 0xc3
#define FUNCTION_ALIGNMENT 16
#define MOST_PENDING 4096

static unsigned int matches(const uint8_t *bytes, char wanted)
{
	return _mm_movemask_epi8(
		_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8(wanted)));
}

/* Several times as fast as memmem(). */
void flow_visit_candidates(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
			   void *context)
{
	size_t at = start;

	for (; at + sizeof(__m128i) < end; at += sizeof(__m128i))
		for (unsigned int hits = matches(bytes + at, 0x0f) & matches(bytes + at + 1, 0x05);
		     hits; hits &= hits - 1)
			visit(at + __builtin_ctz(hits), context);
	for (; at + 1 < end; at++)
		if (bytes[at] == 0x0f && bytes[at + 1] == 0x05)
			visit(at, context);
}

void flow_visit_calls(const uint8_t *bytes, size_t start, size_t end, position_visitor *visit,
		      void *context)
{
	for (const uint8_t *call = bytes + start;
	     (call = memchr(call, CALL_OPCODE, bytes + end - call)) &&
	     bytes + end - call >= JUMP_SIZE;
	     call++) {
		int32_t distance;
		size_t target;

		memcpy(&distance, call + 1, sizeof(distance));
		target = call - bytes + JUMP_SIZE + distance;
		/* Small numbers in other instructions and in data look like calls to nearby. */
		if (distance < 0 || distance > UINT8_MAX || target % FUNCTION_ALIGNMENT == 0)
			visit(target, context);
	}
}

/* A stub can repeat a plain conditional jump, but not what would show its own address. */
static bool is_movable(const instruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_SYSCALL:
		return false;
	default:
		return !decoded->raw.imm[0].is_relative || (decoded->opcode & 0xf0) == 0x70 ||
		       (decoded->opcode & 0xf0) == 0x80;
	}
}

void flow_trace(struct flow *flow, size_t start, size_t end)
{
	uint32_t pending[MOST_PENDING];
	size_t count = 1;

	flow_begin(flow, start, end);
	pending[0] = 0;
	while (count) {
		size_t at = start + pending[--count];
		instruction decoded;

		while (at < flow->end && !flow_reaches(flow, at) &&
		       skim(flow->bytes + at, flow->end - at, &decoded)) {
			long distance;

			*flow_note(flow, at) |= decoded.length |
						(falls_through(&decoded) ? 0 : FLOW_ENDS) |
						(is_movable(&decoded) ? 0 : FLOW_FIXED);
			at += decoded.length;
			if (decoded.mnemonic != ZYDIS_MNEMONIC_CALL &&
			    branch_distance(&decoded, &distance) &&
			    at + distance - start < flow->end - start) {
				*flow_note(flow, at + distance) |= FLOW_TARGET;
				if (count < MOST_PENDING)
					pending[count++] = at + distance - start;
			}
			if (!falls_through(&decoded))
				break;
		}
	}
}

/* The movable instruction that runs into @position, or 0. None does if instructions overlap. */
static size_t predecessor(struct flow *flow, size_t position)
{
	for (size_t length = 1; length <= FLOW_LENGTH && length <= position - flow->start;
	     length++) {
		uint8_t note = *flow_note(flow, position - length);

		if (note & FLOW_LENGTH)
			return (note & ~FLOW_TARGET) == length ? position - length : 0;
	}
	return 0;
}

/* No-ops that align whatever follows an instruction that does not fall through. */
static bool is_padding(struct flow *flow, size_t start)
{
	instruction decoded;

	for (size_t at = start; at - start < JUMP_SIZE || at % FUNCTION_ALIGNMENT;
	     at += decoded.length)
		if (at >= flow->end || (at >= flow->start && *flow_note(flow, at)) ||
		    !skim(flow->bytes + at, flow->end - at, &decoded) ||
		    (decoded.mnemonic != ZYDIS_MNEMONIC_NOP &&
		     decoded.mnemonic != ZYDIS_MNEMONIC_INT3))
			return false;
	return true;
}

static size_t claim_padding(struct flow *flow, size_t lead)
{
	size_t from = lead + SHORT_JUMP_SIZE;

	for (size_t at = from - flow->start > 128 ? from - 128 : flow->start;
	     at < flow->end && at < from + 128; at++) {
		size_t after = at + (*flow_note(flow, at) & FLOW_LENGTH);

		if ((*flow_note(flow, at) & FLOW_ENDS) && after < from + 128 &&
		    is_padding(flow, after)) {
			*flow_note(flow, after) = FLOW_TAKEN;
			return after;
		}
	}
	/* The previous function has not been traced, but its last instruction is easy to guess. */
	for (size_t size = JUMP_SIZE; size < FUNCTION_ALIGNMENT && size < flow->start; size++)
		if (flow->start % FUNCTION_ALIGNMENT == 0 && from - (flow->start - size) <= 128 &&
		    flow->bytes[flow->start - size - 1] == RET_OPCODE &&
		    is_padding(flow, flow->start - size))
			return flow->start - size;
	return 0;
}

/* What lies between a possible lead and the syscall. */
struct approach {
	size_t lead;	   /* the nearest instruction that a jump fits into, or 0 */
	size_t short_lead; /* the nearest that only a short jump fits into, or 0 */
	size_t first;	   /* how far back the search went */
	bool has_join;	   /* other paths come in after the lead */
	bool short_lead_skips_join;
};

static struct approach trace_back(struct flow *flow, size_t syscall)
{
	struct approach way = { .first = syscall };
	size_t before;

	while (!way.lead && (before = predecessor(flow, way.first)) &&
	       syscall - before <= LONGEST_LEAD) {
		if (*flow_note(flow, way.first) & FLOW_TARGET) {
			way.has_join = true;
			way.short_lead_skips_join |= way.short_lead;
		}
		if (way.first - before >= JUMP_SIZE)
			way.lead = before;
		else if (!way.short_lead && way.first - before >= SHORT_JUMP_SIZE)
			way.short_lead = before;
		way.first = before;
	}
	return way;
}

/* A short jump needs padding, which is scarce. It may see more paths, or be restartable. */
static bool prefers_short_jump(const struct flow *flow, const struct approach *way, size_t syscall)
{
	const uint8_t *bytes = flow->bytes;

	return way->short_lead && !flow->is_go &&
	       (!way->lead || way->short_lead_skips_join ||
		(!lead_is_restartable(bytes + way->lead, bytes + syscall) &&
		 lead_is_restartable(bytes + way->short_lead, bytes + syscall)));
}

/*
 * Exactly one instruction is replaced, and the syscall stays. A branch that we have not seen then
 * misses the hook, instead of landing inside our jump.
 */
void flow_plan(struct flow *flow, struct recorded_site *site)
{
	struct approach way = trace_back(flow, site->syscall);

	if (prefers_short_jump(flow, &way, site->syscall))
		site->padding = claim_padding(flow, way.short_lead);
	site->lead = site->padding ? way.short_lead : way.lead;
	if (!site->lead && flow->is_go && way.first == flow->start && !way.has_join &&
	    site->syscall - way.first >= JUMP_SIZE)
		site->lead = way.first;
}

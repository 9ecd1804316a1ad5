// SPDX-License-Identifier: MIT
/*
 * What looks like a syscall may be data, or part of another instruction. It is one if control
 * reaches it from the start of a function. Only functions that hold such bytes are decoded.
 */
#include <stdlib.h>

#include "flow.h"

#define LARGEST_MEAN_FUNCTION 2048

struct candidate {
	struct recorded_site site;
	/* Where functions start between the previous candidate and this one, or 0. */
	size_t first_start, last_start;
	bool is_settled, is_code;
};

struct search {
	const struct image *image;
	const Elf64_Phdr *segment;
	size_t start, end;
	struct candidate *candidates;
	size_t count, room;
	size_t cursor, functions;
};

static void add_candidate(size_t position, void *context)
{
	struct search *search = context;

	if (search->count == search->room) {
		search->room = 2 * search->room + 64;
		search->candidates = allocated(
			reallocarray(search->candidates, search->room, sizeof(struct candidate)));
	}
	search->candidates[search->count++] =
		(struct candidate){ .site = { .syscall = position, .number = UNKNOWN_NUMBER },
				    .is_settled = position == search->end };
}

static bool is_next_after(const struct search *search, size_t index, size_t position)
{
	return search->candidates[index].site.syscall >= position &&
	       (!index || search->candidates[index - 1].site.syscall < position);
}

static void note_function(uint64_t address, void *context)
{
	struct search *search = context;
	size_t position = address - search->segment->p_vaddr + search->start;
	size_t low = 0, high = search->count - 1;
	struct candidate *next;

	search->functions++;
	if (position < search->start || position > search->candidates[high].site.syscall)
		return;
	/* The unwind table is in order, so the last answer usually stands. */
	if (!is_next_after(search, search->cursor, position)) {
		while (low < high) {
			size_t middle = (low + high) / 2;

			if (search->candidates[middle].site.syscall < position)
				low = middle + 1;
			else
				high = middle;
		}
		search->cursor = low;
	}
	next = &search->candidates[search->cursor];
	if (next->last_start < position)
		next->last_start = position;
	if (!next->first_start || next->first_start > position)
		next->first_start = position;
}

static void note_call(size_t target, void *context)
{
	const struct search *search = context;

	note_function(target - search->start + search->segment->p_vaddr, context);
}

/* For stripped code with no unwind table. Data is pointed at, but never called. */
static void visit_call_targets(const struct image *image, address_visitor *visit, void *context)
{
	const struct search *search = context;

	(void)visit;
	flow_visit_calls(image->bytes, search->start, search->end, note_call, context);
}

/* A call that never returns must not lead us into the next function. */
static size_t end_of_function(const struct search *search, size_t index)
{
	while (++index < search->count)
		if (search->candidates[index].first_start)
			return search->candidates[index].first_start;
	return search->end;
}

/* Returns whether some candidates are still in doubt. */
static bool prove_candidates(struct search *search, struct flow *flow)
{
	bool has_unsettled = false;
	size_t function = 0;

	for (size_t i = 0; i < search->count; i++) {
		struct candidate *candidate = &search->candidates[i];
		size_t position = candidate->site.syscall;

		function = candidate->last_start ?: function;
		if (candidate->is_settled)
			continue;
		if (function && position - function < LONGEST_FUNCTION) {
			if (flow->start != function)
				flow_trace(flow, function, end_of_function(search, i));
			candidate->is_code = flow_reaches(flow, position);
			candidate->is_settled = flow_covers(flow, position);
		}
		if (candidate->is_code)
			flow_plan(flow, &candidate->site);
		has_unsettled |= !candidate->is_settled;
	}
	return has_unsettled;
}

/* From the surest evidence of where functions start to the least sure. */
static void prove_all(struct search *search)
{
	static void (*const sources[])(const struct image *, address_visitor *,
				       void *) = { image_visit_unwind_table, image_visit_symbols,
						   visit_call_targets };
	/* The notes are large, and mostly stay untouched. */
	static struct flow flow;

	flow.bytes = search->image->bytes;
	flow.start = 0;
	flow.is_go = image_section(search->image, ".go.buildinfo");
	note_function(search->image->header->e_entry, search);
	for (size_t i = 0; i < sizeof(sources) / sizeof(sources[0]); i++) {
		sources[i](search->image, note_function, search);
		/* A table that covers the code leaves nothing for the others to find. */
		if (!prove_candidates(search, &flow) ||
		    (!i &&
		     search->functions > (search->end - search->start) / LARGEST_MEAN_FUNCTION))
			break;
	}
}

/* Neighbouring functions, which are traced apart, may have claimed the same padding. */
static void settle_claims(struct recorded_site *sites, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = i;
		     sites[i].padding && j-- && sites[i].syscall - sites[j].syscall < 512;)
			if (sites[j].padding == sites[i].padding)
				sites[i].lead = sites[i].padding = 0;
}

struct recorded_site *find_sites(const struct image *image, const Elf64_Phdr *segment,
				 size_t *count)
{
	struct search search = { image, segment, segment->p_offset,
				 segment->p_offset + segment->p_filesz, .count = 0 };
	struct recorded_site *sites;

	*count = 0;
	flow_visit_candidates(image->bytes, search.start, search.end, add_candidate, &search);
	/* Never a site. It collects the functions that start after the last one. */
	add_candidate(search.end, &search);
	sites = allocated(calloc(search.count, sizeof(*sites)));
	if (search.count > 1)
		prove_all(&search);
	for (size_t i = 0; i < search.count; i++)
		if (search.candidates[i].is_code)
			sites[(*count)++] = search.candidates[i].site;
	settle_claims(sites, *count);
	free(search.candidates);
	return sites;
}

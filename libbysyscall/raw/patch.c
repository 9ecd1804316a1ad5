// SPDX-License-Identifier: MIT
/* Stubs, and the jumps to them. Only this process's copy of the code changes. */
#include <unistd.h>

#include "stubs.h"

#define STUB_ALIGNMENT 16UL
#define TAIL_SIZE 13

static size_t found, patched, left;

struct job {
	const struct record *record;
	struct mapping mapping;
	uint8_t *file; /* where offset 0 would be mapped */
	const struct recorded_site *sites, *end;
};

/* Writes the distance to @target from @end, where its instruction ends. */
static bool put_distance(uint8_t *field, const uint8_t *end, const uint8_t *target)
{
	int32_t distance = (int32_t)(target - end);

	__builtin_memcpy(field, &distance, sizeof(distance));
	return distance == target - end;
}

/* Writes an instruction that ends in a distance. Returns its end, or NULL if that is too far. */
static uint8_t *put_relative(uint8_t *at, const char *opcode, const uint8_t *target)
{
	while (*opcode)
		*at++ = *opcode++;
	return put_distance(at, at + sizeof(int32_t), target) ? at + sizeof(int32_t) : NULL;
}

static bool put_lead(uint8_t *at, const struct job *job, const struct recorded_site *site)
{
	const uint8_t *code = record_part(job->record, site->code);

	memcpy(at, code, site->code_size);
	for (int i = 0; i < site->distance_count; i++) {
		uint8_t *field = at + code[site->code_size + i];
		int32_t distance;

		__builtin_memcpy(&distance, field, sizeof(distance));
		if (!put_distance(field, at, job->file + site->lead + distance))
			return false;
	}
	return true;
}

/* Even from inside the runtime, whose %rcx and %r11 would be wrong for a branch. */
static bool is_restartable(const struct recorded_site *site)
{
	return site->restartable_size == site->code_size && !site->branching_size;
}

static size_t stub_size(const struct recorded_site *site)
{
	return ALIGN_UP(site->code_size + TAIL_SIZE, STUB_ALIGNMENT);
}

static bool put_stub(struct area *area, uint8_t *at, const struct job *job,
		     const struct recorded_site *site)
{
	const uint8_t *syscall = job->file + site->syscall;
	uint8_t *tail = at + site->code_size, *jump;

	if (!put_lead(at, job, site))
		return false;
	jump = put_relative(tail, "\x48\x8d\x0d", syscall); /* lea syscall(%rip), %rcx */
	if (!jump)
		return false;
	if (!put_relative(jump, "\xe9", raw_entry))
		put_relative(jump, "\xff\x25", (const uint8_t *)&area->entry);
	area->stubs[area->count++] = (struct stub){
		.lead = job->file + site->lead,
		.jump = job->file + (site->padding ?: site->lead),
		.site = syscall,
		.start = at,
		.end = tail + TAIL_SIZE,
		.last_restart =
			is_restartable(site) ? tail + TAIL_SIZE : at + site->restartable_size,
		.first_certain = at + site->branching_size,
	};
	return true;
}

static void divert(const struct stub *stub)
{
	uint8_t *lead = (uint8_t *)stub->lead;

	put_relative((uint8_t *)stub->jump, "\xe9", stub->start);
	if (stub->jump != lead) {
		lead[0] = SHORT_JUMP_OPCODE;
		lead[1] = (uint8_t)(stub->jump - lead - SHORT_JUMP_SIZE);
	}
}

static bool is_mapped(const struct job *job, size_t position, size_t size)
{
	return position >= job->mapping.offset &&
	       position + size <= job->mapping.offset + job->mapping.size;
}

static bool is_needed(const struct job *job, const struct recorded_site *site)
{
	return is_mapped(job, site->syscall, SYSCALL_SIZE) &&
	       (site->number == UNKNOWN_NUMBER || is_wanted(site->number));
}

static bool is_chosen(const struct job *job, const struct recorded_site *site)
{
	return site->lead && is_needed(job, site) && is_mapped(job, site->lead, 1) &&
	       is_mapped(job, site->padding ?: site->lead, JUMP_SIZE);
}

static const struct area *build_stubs(const struct job *job, size_t count, size_t code_size)
{
	const size_t head = ALIGN_UP(sizeof(struct area) + count * sizeof(struct stub), 64UL);
	const size_t size = ALIGN_UP(head + code_size, PAGE);
	const struct range code = { job->mapping.address,
				    job->mapping.address + job->mapping.size };
	struct area *area = area_create(code, size);
	uint8_t *at = (uint8_t *)area + head;

	if (!area)
		return NULL;
	area->entry = raw_entry;
	for (const struct recorded_site *site = job->sites; site < job->end; site++)
		if (is_chosen(job, site) && put_stub(area, at, job, site))
			at += stub_size(site);
	return area_publish(area, code, size) ? area : NULL;
}

static const char *patch_chosen(const struct job *job, size_t count, size_t code_size)
{
	const struct mapping mapping = job->mapping;
	const struct area *area = NULL;
	bool is_as_scanned = true;

	if (job->record->relocates_text)
		return "it has text relocations; try --strict";
	/* Executable throughout, since a policy that refuses this might refuse to give that back.
	 */
	if (sys(SYS_mprotect, mapping.address, mapping.size,
		mapping.protection | PROT_READ | PROT_WRITE))
		return "it may not change its code; try --strict";
	for (const struct recorded_site *site = job->sites; site < job->end; site++)
		if (is_chosen(job, site))
			is_as_scanned &= site_checksum(job->file, site) == site->checksum;
	if (is_as_scanned)
		area = build_stubs(job, count, code_size);
	for (size_t i = 0; area && i < area->count; i++, patched++, left--)
		divert(&area->stubs[i]);
	sys(SYS_mprotect, mapping.address, mapping.size, mapping.protection);
	if (!is_as_scanned)
		return "its file has changed";
	return area ? NULL : "there is no memory for stubs near its code";
}

const char *patch_mapping(const struct record *record, struct mapping mapping)
{
	const struct recorded_site *sites = record_part(record, record->sites.offset);
	const struct job job = { record, mapping, mapping.address - mapping.offset, sites,
				 sites + record->sites.count };
	size_t count = 0, code_size = 0;

	for (const struct recorded_site *site = sites; site < job.end; site++) {
		found += is_mapped(&job, site->syscall, SYSCALL_SIZE);
		left += is_needed(&job, site);
		if (is_chosen(&job, site)) {
			count++;
			code_size += stub_size(site);
		}
	}
	return count ? patch_chosen(&job, count, code_size) : NULL;
}

void patch_report(void)
{
	notice(STDERR_FILENO, DECIMAL(found), " syscall sites found: ", DECIMAL(patched),
	       " patched, ", DECIMAL(left), " left, ", DECIMAL(found - patched - left),
	       " not subscribed to", NULL);
}

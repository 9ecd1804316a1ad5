// SPDX-License-Identifier: MIT
/* Stubs, and the jumps to them. Only this process's copy of the code changes. */
#include "stubs.h"

struct job {
	const struct record *record;
	struct mapping mapping;
	struct diversion *diversion;
	uint8_t *file; /* where offset 0 would be mapped */
	const struct recorded_site *sites, *end;
};

static bool is_mapped(const struct job *job, size_t position, size_t size)
{
	return position >= job->mapping.offset &&
	       position + size <= job->mapping.offset + job->mapping.size;
}

static bool is_needed(const struct job *job, const struct recorded_site *site)
{
	return is_mapped(job, site->syscall, SYSCALL_SIZE) &&
	       (site->number == UNKNOWN_NUMBER || job->diversion->is_wanted(site->number));
}

static bool is_chosen(const struct job *job, const struct recorded_site *site)
{
	return site->lead && is_needed(job, site) && is_mapped(job, site->lead, 1) &&
	       is_mapped(job, site->padding ?: site->lead, JUMP_SIZE);
}

static const struct area *build_stubs(const struct job *job, size_t count, size_t code_size)
{
	const size_t head = ALIGN_UP(sizeof(struct area) + count * sizeof(struct stub), 64UL);
	const size_t size = ALIGN_UP(head + code_size, page_size);
	const struct range code = { job->mapping.address,
				    job->mapping.address + job->mapping.size };
	struct area *area = area_create(code, size);
	uint8_t *at = (uint8_t *)area + head;

	if (!area)
		return NULL;
	area->entry = job->diversion->entry;
	for (const struct recorded_site *site = job->sites; site < job->end; site++)
		if (is_chosen(job, site) && stub_put(area, at, job->record, job->file, site))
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
	for (size_t i = 0; area && i < area->count; i++)
		stub_divert(&area->stubs[i]);
	job->diversion->patched += area ? area->count : 0;
	sys(SYS_mprotect, mapping.address, mapping.size, mapping.protection);
	if (!is_as_scanned)
		return "its file has changed";
	return area ? NULL : "there is no memory for stubs near its code";
}

const char *patch_mapping(const struct record *record, struct mapping mapping,
			  struct diversion *diversion)
{
	const struct recorded_site *sites = record_part(record, record->sites.offset);
	const struct job job = { record,    mapping,
				 diversion, mapping.address - mapping.offset,
				 sites,	    sites + record->sites.count };
	size_t count = 0, code_size = 0;

	for (const struct recorded_site *site = sites; site < job.end; site++) {
		diversion->found += is_mapped(&job, site->syscall, SYSCALL_SIZE);
		diversion->needed += is_needed(&job, site);
		if (is_chosen(&job, site)) {
			count++;
			code_size += stub_size(site);
		}
	}
	return count ? patch_chosen(&job, count, code_size) : NULL;
}

// SPDX-License-Identifier: MIT
/* Writes the record that answers a question about a file. */
#include <stdlib.h>

#include "scan.h"
#include "sites.h"

static struct span add_string(struct draft *draft, const char *text)
{
	return draft_add(draft, text, 1, text ? strlen(text) + 1 : 0);
}

static void describe_segments(struct draft *draft, const struct image *image)
{
	const Elf64_Phdr *name = image_segment(image, PT_INTERP);

	if (name && !image->bytes[name->p_offset + name->p_filesz - 1])
		draft->head.interpreter =
			add_string(draft, (const char *)image->bytes + name->p_offset);
	draft->head.entry = image->header->e_entry;
	draft->head.segments = draft_add(draft, NULL, 0, 0);
	for (size_t i = 0; i < image->segment_count; i++)
		if (image->segments[i].p_type == PT_LOAD)
			draft->head.segments.count +=
				draft_add(draft, &image->segments[i], sizeof(Elf64_Phdr), 1).count;
}

static void describe_site(struct draft *draft, const uint8_t *file, struct recorded_site *site)
{
	uint8_t code[LONGEST_CODE];
	const size_t size = lead_describe(file, site, code);

	site->checksum = site->lead ? site_checksum(file, site) : 0;
	site->code = ftell(draft->stream);
	fwrite(code, 1, size, draft->stream);
}

/* A detached thread of musl's unmaps its own stack, and then exits. No frame could be built for
 * that. */
static void spare_stackless(struct recorded_site *sites, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (sites[i].number == SYS_exit && sites[i - 1].number == SYS_munmap &&
		    sites[i].syscall - sites[i - 1].syscall <= 16)
			sites[i].lead = sites[i - 1].lead = 0;
}

static void describe_sites(struct draft *draft, const struct image *image)
{
	struct recorded_site *all = NULL;
	size_t total = 0;

	draft->head.is_go = image_section(image, ".go.buildinfo");
	draft->head.guards_branches = image_guards_branches(image);
	draft->head.relocates_text = image_relocates_text(image);
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		struct recorded_site *sites;
		size_t count;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || !segment->p_filesz)
			continue;
		if (segment->p_offset + segment->p_filesz > UINT32_MAX) {
			draft->head.objection = add_string(draft, "its code lies beyond 4 GiB");
			break;
		}
		sites = find_sites(image, segment, &count);
		all = allocated(reallocarray(all, total + count + 1, sizeof(*all)));
		for (size_t j = 0; j < count; j++, total++) {
			all[total] = sites[j];
			describe_site(draft, image->bytes, &all[total]);
		}
		free(sites);
	}
	spare_stackless(all, total);
	draft->head.sites = draft_add(draft, all, sizeof(*all), total);
	free(all);
}

void describe(struct draft *draft, const struct image *image)
{
	const struct key *key = &draft->head.key;

	if (!image) {
		draft->head.objection = add_string(draft, "it is not a well-formed ELF file");
	} else if (key->question == ABOUT_FUNCTION) {
		draft->head.objection = add_string(
			draft, why_function_is_slow(image, key->address, &draft->head.needs_libc));
	} else if (key->question == ABOUT_HOOK) {
		describe_segments(draft, image);
		describe_linking(draft, image);
	} else {
		describe_segments(draft, image);
		describe_sites(draft, image);
	}
	draft_align(draft);
}

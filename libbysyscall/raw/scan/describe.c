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

/* Unwinders recognise a signal frame by these very bytes, so they stay. */
static bool is_sigreturn(const uint8_t *file, const struct recorded_site *site)
{
	static const uint8_t load[] = { 0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0 };

	return site->syscall >= sizeof(load) &&
	       !memcmp(file + site->syscall - sizeof(load), load, sizeof(load));
}

static void describe_site(struct draft *draft, const uint8_t *file, struct recorded_site *site)
{
	const uint8_t *lead = file + site->lead, *syscall = file + site->syscall;
	uint8_t code[LONGEST_MOVED + LONGEST_LEAD];

	if (is_sigreturn(file, site))
		*site = (struct recorded_site){ site->syscall, .number = SYS_rt_sigreturn };
	if (!site->lead)
		return;
	site->number = lead_number(lead, syscall);
	site->checksum = site_checksum(file, site);
	lead_move(file, site, code);
	site->code = ftell(draft->stream);
	fwrite(code, 1, site->code_size + site->distance_count, draft->stream);
}

static void describe_sites(struct draft *draft, const struct image *image)
{
	struct recorded_site *all = NULL;
	size_t total = 0;

	draft->head.is_go = image_section(image, ".go.buildinfo");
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
	draft->head.sites = draft_add(draft, all, sizeof(*all), total);
	free(all);
}

void describe(struct draft *draft, const struct image *image)
{
	const struct key *key = &draft->head.key;

	if (!image) {
		draft->head.objection = add_string(draft, "it is not a well-formed ELF file");
	} else if (key->question == ABOUT_FUNCTION) {
		draft->head.objection =
			add_string(draft, why_function_is_slow(image, key->address));
	} else if (key->question == ABOUT_HOOK) {
		describe_segments(draft, image);
		describe_linking(draft, image);
	} else {
		describe_segments(draft, image);
		describe_sites(draft, image);
		if (key->question == ABOUT_VDSO)
			draft->head.entry = image_function(image, "__vdso_clock_gettime");
	}
	draft_align(draft);
}

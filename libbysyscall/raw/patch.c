// SPDX-License-Identifier: MIT
/* Stubs, and the jumps to them. Only this process's copy of the code changes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "decode.h"
#include "inject/image.h"
#include "runtime.h"

#define PAGE 4096UL
#define REACH (1UL << 30)

/* A short conditional jump triples in size. Then come two instructions of ours. */
#define STUB_SIZE(site) (3 * ((site)->syscall - (site)->lead) + 32)

/* The stubs of one mapping, kept until other code is mapped over all of its sites. */
struct area {
	struct area *next;
	const uint8_t *first_site, *last_site;
	uint8_t *stubs;
	size_t size;
};

static struct area *areas;
static size_t found, patched, left;

static void free_areas_within(const uint8_t *start, const uint8_t *end)
{
	for (struct area **link = &areas, *area; (area = *link);) {
		if (area->first_site < start || area->last_site >= end) {
			link = &area->next;
			continue;
		}
		*link = area->next;
		munmap(area->stubs, area->size);
		free(area);
	}
}

/* Where the kernel likes, if that is in reach. Else below the code, clear of the heap. */
static uint8_t *map_near(const uint8_t *code, size_t size)
{
	uintptr_t hint = 0;

	for (uintptr_t gap = size; gap < REACH && gap < (uintptr_t)code; gap *= 2) {
		uint8_t *stubs = mmap((void *)hint, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (stubs == MAP_FAILED)
			break;
		if ((uintptr_t)labs(stubs - code) < REACH)
			return stubs;
		munmap(stubs, size);
		hint = ((uintptr_t)code - gap) & -PAGE;
	}
	return NULL;
}

/* Writes the distance to @target from @end, where its instruction ends. */
static bool put_distance(uint8_t *field, const uint8_t *end, const uint8_t *target)
{
	int32_t distance = (int32_t)(target - end);

	memcpy(field, &distance, sizeof(distance));
	return distance == target - end;
}

/* Writes an instruction that ends in a distance. Returns its end, or NULL if that is too far. */
static uint8_t *put_relative(uint8_t *at, const char *opcode, const uint8_t *target)
{
	uint8_t *field = mempcpy(at, opcode, strlen(opcode)), *end = field + sizeof(int32_t);

	return put_distance(field, end, target) ? end : NULL;
}

static uint8_t *put_moved(uint8_t *at, const uint8_t *from, const instruction *decoded)
{
	const uint8_t *after = from + decoded->length;
	uint8_t *end;
	long distance;

	if (branch_distance(decoded, &distance))
		return put_relative(at,
				    (char[]){ 0x0f, (char)(0x80 | (decoded->opcode & 0x0f)), 0 },
				    after + distance);
	end = mempcpy(at, from, decoded->length);
	if ((decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE) &&
	    !put_distance(at + decoded->raw.disp.offset, end, after + decoded->raw.disp.value))
		return NULL;
	return end;
}

/* @entry is where the address of raw_entry is kept. */
static uint8_t *put_stub(uint8_t *at, const uint8_t *lead, const uint8_t *syscall,
			 const uint8_t *entry)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	instruction decoded;

	for (; at && lead < syscall; lead += decoded.length) {
		if (!decode(lead, syscall - lead, &decoded, operands))
			return NULL;
		at = put_moved(at, lead, &decoded);
	}
	at = at ? put_relative(at, "\x48\x8d\x0d", syscall) : NULL; /* lea syscall(%rip), %rcx */
	return at ? put_relative(at, "\xff\x25", entry) : NULL;	    /* jmp *entry(%rip) */
}

static void divert(uint8_t *file, const struct site *site, const uint8_t *stub)
{
	uint8_t *lead = file + site->lead;

	put_relative(site->padding ? file + site->padding : lead, "\xe9", stub);
	if (site->padding) {
		lead[0] = 0xeb;
		lead[1] = (uint8_t)(site->padding - site->lead - SHORT_JUMP_SIZE);
	}
}

static bool build_stubs(struct area *area, const uint8_t *file, const struct site *sites,
			size_t count, const uint8_t **stub_of)
{
	const void *entry = raw_entry;
	uint8_t *at;

	area->size = PAGE;
	for (size_t i = 0; i < count; i++)
		area->size += STUB_SIZE(&sites[i]);
	area->stubs = map_near(area->first_site, area->size &= -PAGE);
	if (!area->stubs)
		return false;

	at = mempcpy(area->stubs, &entry, sizeof(entry));
	for (size_t i = 0; i < count; i++) {
		uint8_t *stub = at + (-(uintptr_t)at & 15);
		uint8_t *end =
			put_stub(stub, file + sites[i].lead, file + sites[i].syscall, area->stubs);

		stub_of[i] = end ? stub : NULL;
		at = end ?: at;
	}
	if (!mprotect(area->stubs, area->size, PROT_READ | PROT_EXEC))
		return true;
	munmap(area->stubs, area->size);
	return false;
}

/* @file is where offset 0 would be mapped. Returns how many sites it patched. */
static size_t patch_sites(uint8_t *file, const struct site *sites, size_t count, uint8_t *address,
			  size_t size, int protection)
{
	const uint8_t **stub_of = calloc(count, sizeof(*stub_of));
	struct area *area = malloc(sizeof(*area));
	size_t done = 0;

	/* Executable throughout, since a policy that refuses this might refuse to give that back.
	 */
	if (area && stub_of && !mprotect(address, size, protection | PROT_WRITE | PROT_READ)) {
		*area = (struct area){ areas, file + sites[0].lead, file + sites[count - 1].syscall,
				       NULL, 0 };
		if (build_stubs(area, file, sites, count, stub_of)) {
			for (size_t i = 0; i < count; i++)
				if (stub_of[i] && ++done)
					divert(file, &sites[i], stub_of[i]);
			areas = area;
			area = NULL;
		}
		mprotect(address, size, protection);
	}
	free(area);
	free(stub_of);
	return done;
}

static bool any_number(long number)
{
	(void)number;
	return true;
}

static bool is_within(size_t position, size_t offset, size_t size)
{
	return position >= offset && position + JUMP_SIZE <= offset + size;
}

static void patch_segment(const struct image *image, const Elf64_Phdr *segment, uint8_t *address,
			  size_t offset, size_t size, int protection)
{
	size_t count, chosen = 0, needed = 0, done;
	struct site *sites =
		find_sites(image, segment, plan.stats ? any_number : is_wanted, &count);

	for (size_t i = 0; i < count; i++) {
		const struct site *site = &sites[i];
		long number = site->syscall >= 7 && !memcmp(image->bytes + site->syscall - 7,
							    raw_sigreturn, 9)
				      ? SYS_rt_sigreturn
				      : site->number;

		if (number != UNKNOWN_NUMBER && !is_wanted(number))
			continue;
		needed++;
		if (site->lead && is_within(site->lead, offset, size) &&
		    is_within(site->syscall + SYSCALL_SIZE - JUMP_SIZE, offset, size) &&
		    is_within(site->padding ?: site->lead, offset, size))
			sites[chosen++] = *site;
	}
	done = chosen ? patch_sites(address - offset, sites, chosen, address, size, protection) : 0;
	found += count;
	patched += done;
	left += needed - done;
	free(sites);
}

void patch_mapping(const struct image *image, uint8_t *address, size_t offset, size_t size,
		   int protection)
{
	free_areas_within(address, address + size);
	if (image_relocates_text(image))
		return;
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz &&
		    segment->p_offset < offset + size &&
		    offset < segment->p_offset + segment->p_filesz)
			patch_segment(image, segment, address, offset, size, protection);
	}
}

void patch_report(void)
{
	dprintf(2,
		"bysyscall: %zu syscall sites found: %zu patched, %zu left, %zu not subscribed "
		"to\n",
		found, patched, left, found - patched - left);
}

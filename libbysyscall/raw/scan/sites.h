/* SPDX-License-Identifier: MIT */
/* The syscall instructions in a file. Every position is an offset in the file. */
#ifndef BYSYSCALL_RAW_SITES_H
#define BYSYSCALL_RAW_SITES_H

#include <stdlib.h>

#include "image.h"
#include "raw/record.h"

#define LONGEST_LEAD 64
/* A short conditional jump triples in size when it is moved. */
#define LONGEST_MOVED (3 * LONGEST_LEAD)

/* A record that lacked some sites would pass for a whole one. */
static inline void *allocated(void *memory)
{
	if (!memory)
		exit(EXIT_FAILURE);
	return memory;
}

/* sites.c: returns those of one executable segment, in order, for the caller to free. */
struct recorded_site *find_sites(const struct image *image, const Elf64_Phdr *segment,
				 size_t *count);

/* lead.c: the instructions from @lead up to @syscall, which a stub repeats. */
bool lead_is_restartable(const uint8_t *lead, const uint8_t *syscall);
/* The number that they leave in %eax, or UNKNOWN_NUMBER. */
int32_t lead_number(const uint8_t *lead, const uint8_t *syscall);
/* Writes the site's code, and fills in its sizes. */
void lead_move(const uint8_t *file, struct recorded_site *site,
	       uint8_t code[LONGEST_MOVED + LONGEST_LEAD]);

#endif

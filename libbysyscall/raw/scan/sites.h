/* SPDX-License-Identifier: MIT */
/* The syscall instructions in a file. Every position is an offset in the file. */
#ifndef BYSYSCALL_RAW_SITES_H
#define BYSYSCALL_RAW_SITES_H

#include <stdlib.h>

#include "image.h"
#include "raw/record.h"

#define LONGEST_CODE 256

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

/* The architecture's: completes the site, and gives the code that its stub repeats, and its size.
 */
size_t lead_describe(const uint8_t *file, struct recorded_site *site, uint8_t code[LONGEST_CODE]);

#endif

// SPDX-License-Identifier: MIT
/* Usage: sites FILE. Prints the address of each syscall instruction, and whether it can be patched.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "raw/scan/sites.h"

int main(int argc, char **argv)
{
	struct image image;

	if (argc != 2 || image_open(&image, open(argv[1], O_RDONLY)))
		return 1;
	for (const Elf64_Phdr *segment = image.segments;
	     segment < image.segments + image.segment_count; segment++) {
		size_t count = 0;
		struct recorded_site *sites =
			segment->p_type == PT_LOAD && (segment->p_flags & PF_X)
				? find_sites(&image, segment, &count)
				: NULL;

		for (size_t i = 0; i < count; i++)
			printf("%lx %s\n", sites[i].syscall - segment->p_offset + segment->p_vaddr,
			       sites[i].lead ? "patched" : "left");
		free(sites);
	}
	return 0;
}

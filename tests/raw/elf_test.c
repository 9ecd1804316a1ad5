// SPDX-License-Identifier: MIT
/* A seeded fuzz of the code that reads ELF files. Each copy ends at a page that faults. */
#include <sys/stat.h>

#include "../support/test.h"
#include "raw/scan/scan.h"
#include "raw/scan/sites.h"

#define GUARD (1L << 20)
#ifdef __x86_64__
#include "raw/x86_64/scan/lead.h"
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#define SYSCALL "\x0f\x05"
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#define SYSCALL "\x01\0\0\xd4"
#define LONGEST_LEAD 0
#endif

static void answer_every_question(const struct image *image)
{
	for (enum question question = ABOUT_CODE; question <= ABOUT_FUNCTION; question++) {
		struct draft draft = { { .key = { .question = question,
						  .address = image->header->e_entry } },
				       fopen("/dev/null", "we") };

		describe(&draft, image);
		CHECK_OK(fclose(draft.stream));
	}
}

/* Returns how many sites it found, or -1 if the file was turned down. */
static long examine(const char *bytes, size_t size)
{
	struct image image;
	long total = 0;

	if (image_open_memory(&image, bytes, size))
		return -1;
	answer_every_question(&image);
	for (const Elf64_Phdr *segment = image.segments;
	     segment < image.segments + image.segment_count; segment++) {
		size_t count = 0;
		struct recorded_site *sites = segment->p_filesz && (segment->p_flags & PF_X)
						      ? find_sites(&image, segment, &count)
						      : NULL;

		for (const struct recorded_site *site = sites; site < sites + count;
		     site++, total++) {
			CHECK(site->syscall + SYSCALL_SIZE <= size &&
			      !memcmp(bytes + site->syscall, SYSCALL, SYSCALL_SIZE));
			CHECK(!site->lead || site->syscall - site->lead <= LONGEST_LEAD);
			CHECK(site->padding + JUMP_SIZE <= size);
		}
		free(sites);
	}
	image_close(&image);
	return total;
}

/* Mostly in the headers and tables at either end, where it matters. */
static void damage(char *bytes, size_t size, unsigned int *seed)
{
	for (int count = 1 + rand_r(seed) % 12; count; count--) {
		size_t reach = (size_t[]){ 64, 1024, 4096, size }[rand_r(seed) % 4];
		size_t at = rand_r(seed) % (reach < size ? reach : size);

		bytes[rand_r(seed) % 3 ? at : size - 1 - at] =
			(char)(rand_r(seed) % 2 ? rand_r(seed) : -1);
	}
}

TEST(damaged_files_are_turned_down_or_read_within_bounds, .start = STOPPED)
{
	int fd = open(LOADER, O_RDONLY), refused = 0, read = 0;
	unsigned int seed = test_seed();
	struct stat file;
	char *end;

	CHECK_OK(fstat(fd, &file));
	end = (char *)mmap(NULL, 4 * GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			   0) +
	      3 * GUARD;
	CHECK_OK(mprotect(end, GUARD, PROT_NONE));
	for (int round = 0; round < (getenv("IN_GUEST") ? 200 : 2000); round++) {
		size_t size = round % 10 == 9 ? 8 + rand_r(&seed) % (file.st_size - 8) / 8 * 8
					      : file.st_size;

		CHECK_EQ(pread(fd, end - size, size, 0), size);
		if (!round)
			CHECK_THAT(examine(end - size, size), >, 10);
		damage(end - size, size, &seed);
		++*(examine(end - size, size) < 0 ? &refused : &read);
	}
	CHECK(refused > 10 && read > 10);
}

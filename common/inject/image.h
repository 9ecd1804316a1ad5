/* SPDX-License-Identifier: MIT */
/* An ELF file, and the syscall instructions in it. Every position is an offset in the file. */
#ifndef BYSYSCALL_RAW_IMAGE_H
#define BYSYSCALL_RAW_IMAGE_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct image {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	const Elf64_Ehdr *header;
	const Elf64_Phdr *segments;
	size_t segment_count;
};

/* image.c. These fail for anything but a well-formed x86-64 object. */
int image_open(struct image *image, int fd);
int image_open_memory(struct image *image, const void *bytes, size_t size);
void image_close(struct image *image);

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);
bool image_has_section(const struct image *image, const char *name);
bool image_relocates_text(const struct image *image);
/* The address of a function that it defines, or 0. */
uint64_t image_function(const struct image *image, const char *name);

/* These visit the addresses where functions begin. */
typedef void address_visitor(uint64_t address, void *context);
void image_visit_unwind_table(const struct image *image, address_visitor *visit, void *context);
void image_visit_symbols(const struct image *image, address_visitor *visit, void *context);

/* sites.c */
#define JUMP_SIZE 5
#define SHORT_JUMP_SIZE 2
#define LONGEST_LEAD 64
#define UNKNOWN_NUMBER (-1L)

struct site {
	size_t syscall;
	/* The instruction that a jump replaces, or 0 if none can be. The stub repeats it and the
	 * rest. */
	size_t lead;
	/* If that is too short, the padding that it jumps through. Else 0. */
	size_t padding;
	long number;
};

typedef bool number_filter(long number);

/*
 * Finds the syscall instructions in one executable segment, and returns them in order for the
 * caller to free. It may leave out those whose number @wanted turns down.
 */
struct site *find_sites(const struct image *image, const Elf64_Phdr *segment, number_filter *wanted,
			size_t *count);

#endif

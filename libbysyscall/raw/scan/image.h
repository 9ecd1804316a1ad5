/* SPDX-License-Identifier: MIT */
/* An ELF file, as the scanner reads it. */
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

/* These fail for anything but a well-formed object of this architecture. */
int image_open(struct image *image, int fd);
int image_open_memory(struct image *image, const void *bytes, size_t size);
void image_close(struct image *image);

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);
/* The address of a loaded section, or 0. */
uint64_t image_section(const struct image *image, const char *name);
/* Reads an entry of the dynamic section. Returns false at the end. */
bool image_dynamic(const struct image *image, size_t index, Elf64_Dyn *entry);
const char *image_dynamic_string(const struct image *image, size_t offset);
bool image_relocates_text(const struct image *image);
/* Whether it asks for arm64's branch target identification. */
bool image_guards_branches(const struct image *image);
/* The address of a function that it defines, or 0. */
uint64_t image_function(const struct image *image, const char *name);

/* These visit the addresses where functions begin. */
typedef void address_visitor(uint64_t address, void *context);
void image_visit_unwind_table(const struct image *image, address_visitor *visit, void *context);
void image_visit_symbols(const struct image *image, address_visitor *visit, void *context);

#endif

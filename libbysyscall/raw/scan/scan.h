/* SPDX-License-Identifier: MIT */
/* The scanner: a program that the runtime starts when its cache lacks a record. */
#ifndef BYSYSCALL_RAW_SCAN_H
#define BYSYSCALL_RAW_SCAN_H

#include <stdio.h>

#include "image.h"
#include "raw/context.h"
#include "raw/record.h"

/* A record on its way. The stream begins with room for the head. */
struct draft {
	struct record head;
	FILE *stream;
};

/* draft.c */
void draft_align(struct draft *draft);
struct span draft_add(struct draft *draft, const void *items, size_t size, size_t count);

/* describe.c: with no @image, the file is malformed. */
void describe(struct draft *draft, const struct image *image);

/* link.c */
/* Adds the hook's imports and relocations, or sets needs_libc. */
void describe_linking(struct draft *draft, const struct image *image);
/* Those that can be called through a stub. Returns how many. */
size_t list_imports(const struct image *image, struct import imports[MOST_IMPORTS]);

/* inspect.c: NULL if the function may run outside the runtime context, or else the reason.
 * It @needs_libc if on some path it calls an import, and so must first enter the hook's context. */
const char *why_function_is_slow(const struct image *image, uint64_t address, bool *needs_libc);

#endif

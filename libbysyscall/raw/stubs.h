/* SPDX-License-Identifier: MIT */
/* Memory for stubs, and the way from an address back to its stub. */
#ifndef BYSYSCALL_RAW_STUBS_H
#define BYSYSCALL_RAW_STUBS_H

#include "runtime.h"

#pragma GCC visibility push(hidden)

struct stub {
	/* In the program. The long jump is at the lead, or in padding that the lead jumps to. */
	const uint8_t *lead, *jump, *site;
	/* The stub repeats the instructions from the lead, and then jumps to the runtime. */
	const uint8_t *start, *end;
	/* Up to the first, it can start again from the lead. From the second, it gets to the end.
	 */
	const uint8_t *last_restart, *first_certain;
};

/* The head of the stubs for one mapping. Their code follows. */
struct area {
	const void *entry; /* in entry.S */
	size_t count;
	struct stub stubs[];
};

/* The architecture's stub.c. @file is where the file's offset 0 would be mapped. */
size_t stub_size(const struct recorded_site *site);
/* Writes its code at @at, and adds it to the area. Fails if something is out of reach. */
bool stub_put(struct area *area, uint8_t *at, const struct record *record, const uint8_t *file,
	      const struct recorded_site *site);
void stub_divert(const struct stub *stub);
/* The library may have been unloaded since, and something else put in its place. */
bool stub_is_in_use(const struct stub *stub);

/* stubs.c */
/* Writable, and within a jump of @code. Frees the areas of the code that was there before. */
struct area *area_create(struct range code, size_t size);
/* Makes it executable and known, or else frees it. @code must hold all its jumps and sites. */
bool area_publish(struct area *area, struct range code, size_t size);

/* These are for signal handlers, and take no lock. */
const struct stub *stub_running_at(const uint8_t *address);
const struct stub *stub_of_site(const uint8_t *site);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/* Memory for stubs, and the way from an address back to its stub. */
#ifndef BYSYSCALL_RAW_STUBS_H
#define BYSYSCALL_RAW_STUBS_H

#include "runtime.h"

#pragma GCC visibility push(hidden)

#define JUMP_OPCODE 0xe9
#define SHORT_JUMP_OPCODE 0xeb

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
	const void *entry; /* raw_entry, for the stubs that are too far from it */
	size_t count;
	struct stub stubs[];
};

/* Writable, and within a jump of @code. Frees the areas of the code that was there before. */
struct area *area_create(struct range code, size_t size);
/* Makes it executable and known, or else frees it. @code must hold all its jumps and sites. */
bool area_publish(struct area *area, struct range code, size_t size);

/* These are for signal handlers, and take no lock. */
const struct stub *stub_running_at(const uint8_t *address);
const struct stub *stub_of_site(const uint8_t *site);

#pragma GCC visibility pop

#endif

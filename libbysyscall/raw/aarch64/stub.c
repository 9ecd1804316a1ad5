// SPDX-License-Identifier: MIT
/* One branch replaces the svc itself, so the stub repeats nothing but that. */
#include "raw/stubs.h"

#define LOWERED (RED_ZONE + FRAME_SIZE)
#define STUB_ENTRY (STUB_SITE + 8)

#define LOWER_STACK (0xd10003ff | LOWERED << 10)
#define RAISE_STACK (0x910003ff | LOWERED << 10)
#define SCRATCH_PAIR (FRAME_SCRATCH / 8 << 15 | 30 << 10 | 31 << 5 | 16)
#define SAVE_SCRATCH (0xa9000000 | SCRATCH_PAIR)
#define RESTORE_SCRATCH (0xa9400000 | SCRATCH_PAIR)
#define NEARBY(opcode, distance, target) ((opcode) | (distance) / 4 << 5 | (target))
#define BRANCH 0x14000000
#define BRANCH_DISTANCE 0x03ffffff
#define BACK_TO_SITE BRANCH /* which put_stub() completes */
#define NEVER_RUN 0

static const uint32_t instructions[STUB_SITE / 4] = {
	LOWER_STACK,
	SAVE_SCRATCH,
	NEARBY(0x10000000, STUB_EXITS - 8, 30),	 /* adr x30 */
	NEARBY(0x58000000, STUB_ENTRY - 12, 16), /* ldr x16 */
	0xd61f0200,				 /* br x16 */
	NEVER_RUN,
	/* Passes the call. */
	RESTORE_SCRATCH,
	RAISE_STACK,
	SVC,
	BACK_TO_SITE,
	/* It has been answered. */
	RESTORE_SCRATCH,
	RAISE_STACK,
	BACK_TO_SITE,
	NEVER_RUN,
	/* Passes it, and follows the new task. */
	RESTORE_SCRATCH,
	RAISE_STACK,
	SVC,
	NEARBY(0xb4000000, 8, 0), /* cbz x0 */
	BACK_TO_SITE,
	0xf2e00008 | TOKEN_STARTED << 5, /* movk x8, lsl 48 */
	BRANCH | (-20 & BRANCH_DISTANCE),
	NEVER_RUN,
};

static uint32_t branch(const void *from, const void *to)
{
	return BRANCH | (((const uint8_t *)to - (const uint8_t *)from) / 4 & BRANCH_DISTANCE);
}

size_t stub_size(const struct recorded_site *site)
{
	(void)site;
	return STUB_SIZE;
}

bool stub_put(struct area *area, uint8_t *at, const struct record *record, const uint8_t *file,
	      const struct recorded_site *site)
{
	const uint8_t *syscall = file + site->syscall;
	uint32_t *words = (uint32_t *)at;

	(void)record;
	for (size_t i = 0; i < STUB_SITE / sizeof(*words); i++)
		words[i] = instructions[i] == BACK_TO_SITE
				   ? branch(words + i, syscall + SYSCALL_SIZE)
				   : instructions[i];
	*(const void **)(at + STUB_SITE) = syscall;
	*(const void **)(at + STUB_ENTRY) = area->entry;
	area->stubs[area->count++] = (struct stub){ .lead = syscall,
						    .jump = syscall,
						    .site = syscall,
						    .start = at,
						    .end = at + STUB_SITE };
	return true;
}

void stub_divert(const struct stub *stub)
{
	*(uint32_t *)stub->site = branch(stub->site, stub->start);
	sync_code(stub->site, stub->site + JUMP_SIZE);
}

bool stub_is_in_use(const struct stub *stub)
{
	return *(const uint32_t *)stub->site == branch(stub->site, stub->start);
}

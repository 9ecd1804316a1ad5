// SPDX-License-Identifier: MIT
/* A syscall is too short for a jump. So an earlier instruction is replaced, which the stub repeats.
 */
#include "raw/stubs.h"

#define JUMP_OPCODE 0xe9
#define SHORT_JUMP_OPCODE 0xeb
#define STUB_ALIGNMENT 16UL
#define TAIL_SIZE 13

/* Writes the distance to @target from @end, where its instruction ends. */
static bool put_distance(uint8_t *field, const uint8_t *end, const uint8_t *target)
{
	int32_t distance = (int32_t)(target - end);

	__builtin_memcpy(field, &distance, sizeof(distance));
	return distance == target - end;
}

/* Writes an instruction that ends in a distance. Returns its end, or NULL if that is too far. */
static uint8_t *put_relative(uint8_t *at, const char *opcode, const uint8_t *target)
{
	while (*opcode)
		*at++ = *opcode++;
	return put_distance(at, at + sizeof(int32_t), target) ? at + sizeof(int32_t) : NULL;
}

static bool put_lead(uint8_t *at, const struct record *record, const uint8_t *file,
		     const struct recorded_site *site)
{
	const uint8_t *code = record_part(record, site->code);

	memcpy(at, code, site->code_size);
	for (int i = 0; i < site->distance_count; i++) {
		uint8_t *field = at + code[site->code_size + i];
		int32_t distance;

		__builtin_memcpy(&distance, field, sizeof(distance));
		if (!put_distance(field, at, file + site->lead + distance))
			return false;
	}
	return true;
}

/* Even from inside the runtime, whose %rcx and %r11 would be wrong for a branch. */
static bool is_restartable(const struct recorded_site *site)
{
	return site->restartable_size == site->code_size && !site->branching_size;
}

size_t stub_size(const struct recorded_site *site)
{
	return ALIGN_UP(site->code_size + TAIL_SIZE, STUB_ALIGNMENT);
}

bool stub_put(struct area *area, uint8_t *at, const struct record *record, const uint8_t *file,
	      const struct recorded_site *site)
{
	const uint8_t *syscall = file + site->syscall;
	uint8_t *tail = at + site->code_size, *jump;

	if (!put_lead(at, record, file, site))
		return false;
	jump = put_relative(tail, "\x48\x8d\x0d", syscall); /* lea syscall(%rip), %rcx */
	if (!jump)
		return false;
	if (!put_relative(jump, "\xe9", area->entry))
		put_relative(jump, "\xff\x25", (const uint8_t *)&area->entry);
	area->stubs[area->count++] = (struct stub){
		.lead = file + site->lead,
		.jump = file + (site->padding ?: site->lead),
		.site = syscall,
		.start = at,
		.end = tail + TAIL_SIZE,
		.last_restart =
			is_restartable(site) ? tail + TAIL_SIZE : at + site->restartable_size,
		.first_certain = at + site->branching_size,
	};
	return true;
}

void stub_divert(const struct stub *stub)
{
	uint8_t *lead = (uint8_t *)stub->lead;

	put_relative((uint8_t *)stub->jump, "\xe9", stub->start);
	if (stub->jump != lead) {
		lead[0] = SHORT_JUMP_OPCODE;
		lead[1] = (uint8_t)(stub->jump - lead - SHORT_JUMP_SIZE);
	}
}

bool stub_is_in_use(const struct stub *stub)
{
	int32_t distance;

	if (*stub->jump != JUMP_OPCODE)
		return false;
	memcpy(&distance, stub->jump + 1, sizeof(distance));
	return stub->jump + JUMP_SIZE + distance == stub->start;
}

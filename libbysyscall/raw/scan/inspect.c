// SPDX-License-Identifier: MIT
/*
 * Whether a hook's function can be called where the program stands: with its TLS, its vector
 * registers, and what may be the last bytes of a goroutine's stack. In doubt, it cannot.
 */
#include "scan.h"
#include "step.h"

#define MOST_INSTRUCTIONS 2048

struct inspection {
	const uint8_t *bytes; /* of the segment */
	uint64_t start, end;
	struct import imports[MOST_IMPORTS];
	size_t import_count;
	uint64_t seen[MOST_INSTRUCTIONS];
	size_t count;
	/* Of all its frames together, as if each called the next. */
	long stack, red_zone;
	bool has_frame_pointer, needs_libc;
};

/* The functions that are under way, innermost first. */
struct activation {
	uint64_t function;
	const struct activation *caller;
};

static bool is_new(struct inspection *inspection, uint64_t address)
{
	for (size_t i = 0; i < inspection->count; i++)
		if (inspection->seen[i] == address)
			return false;
	inspection->seen[inspection->count++] = address;
	return true;
}

static const char *inspect_slot(struct inspection *inspection, uint64_t slot)
{
	for (const struct import *at = inspection->imports;
	     at < inspection->imports + inspection->import_count; at++)
		if (at->slot == slot) {
			inspection->needs_libc |= strcmp(at->name, THREAD_WORD_NAME) != 0;
			return NULL;
		}
	return JUMPS_THROUGH_POINTER;
}

/* A jump to the start of its own function is only a loop. */
static bool is_recursion(const struct step *step, const struct activation *active)
{
	for (active = step->is_call ? active : active->caller; active; active = active->caller)
		if (active->function == step->target)
			return true;
	return false;
}

static const char *inspect_from(struct inspection *inspection, uint64_t address,
				const struct activation *active)
{
	struct step step = { .falls_through = true };
	const char *reason = NULL;

	for (; !reason && step.falls_through && is_new(inspection, address); address += step.size) {
		const uint8_t *code = inspection->bytes + (address - inspection->start);
		const size_t room = inspection->end - address;

		if (address < inspection->start || address >= inspection->end)
			return "it leaves the hook's code";
		if (inspection->count == MOST_INSTRUCTIONS)
			return "it is too long to inspect";
		if (plt_slot(code, room, address))
			return inspect_slot(inspection, plt_slot(code, room, address));
		step.has_frame_pointer = inspection->has_frame_pointer;
		if ((reason = step_decode(code, room, address, &step)))
			return reason;
		inspection->has_frame_pointer = step.has_frame_pointer;
		inspection->stack += step.growth > 0 ? step.growth : 0;
		inspection->red_zone =
			step.depth > inspection->red_zone ? step.depth : inspection->red_zone;
		if (inspection->stack + inspection->red_zone > MOST_HOOK_STACK)
			return "it needs over 128 bytes of stack";
		if (step.slot)
			reason = inspect_slot(inspection, step.slot);
		else if (step.target && is_recursion(&step, active))
			reason = "it is recursive";
		else if (step.target)
			reason = inspect_from(inspection, step.target,
					      step.is_call
						      ? &(struct activation){ step.target, active }
						      : active);
	}
	return reason;
}

const char *why_function_is_slow(const struct image *image, uint64_t address, bool *needs_libc)
{
	static struct inspection inspection;
	const char *reason;

	for (size_t i = 0; i < image->segment_count && !image_relocates_text(image); i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type != PT_LOAD || address - segment->p_vaddr >= segment->p_filesz)
			continue;
		inspection.bytes = image->bytes + segment->p_offset;
		inspection.start = segment->p_vaddr;
		inspection.end = segment->p_vaddr + segment->p_filesz;
		inspection.import_count = list_imports(image, inspection.imports);
		reason = inspect_from(&inspection, address, &(struct activation){ address, NULL });
		*needs_libc = inspection.needs_libc;
		return reason;
	}
	return "its code is not as in the hook's file";
}

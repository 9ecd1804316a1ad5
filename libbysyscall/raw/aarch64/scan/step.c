// SPDX-License-Identifier: MIT
#include "raw/scan/step.h"

#include "branches.h"

#define STACK_POINTER 31
#define BTI_C 0xd503245f
#define PLT_SIZE 16

static bool uses_vectors(uint32_t word)
{
	const bool is_scalable =
		IS(word, 0x1e000000, 0x04000000) || IS(word, 0x9e000000, 0x80000000);
	const bool is_control_register = IS(word, 0xffdfffc0, 0xd51b4400); /* fpcr, fpsr */

	return IS(word, 0x0c000000, 0x0c000000) || is_scalable || is_control_register;
}

/* How far it moves the stack pointer as it loads or stores. */
static long write_back(uint32_t word)
{
	if ((word >> 5 & 31) != STACK_POINTER)
		return 0;
	if (IS(word, 0x3a800000, 0x28800000)) /* a pair */
		return signed_field(word, 15, 7) * (word >> 31 ? 8 : 4);
	return IS(word, 0x3b200400, 0x38000400) ? signed_field(word, 12, 9) : 0;
}

static const char *note_stack(uint32_t word, struct step *step)
{
	const bool is_constant =
		IS(word, 0x3f800000, 0x11000000); /* add or sub, setting no flags */
	const bool is_other =
		IS(word, 0x3fe00000, 0x0b200000) ||
		(IS(word, 0x1f800000, 0x12000000) && !IS(word, 0x60000000, 0x60000000));

	step->growth = -write_back(word);
	if ((word & 31) != STACK_POINTER || !(is_constant || is_other))
		return NULL;
	if (is_other || (word >> 5 & 31) != STACK_POINTER)
		return HAS_LOOSE_FRAME;
	if (word >> 30 & 1)
		step->growth = (long)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
	return NULL;
}

const char *step_decode(const uint8_t *code, size_t room, uint64_t address, struct step *step)
{
	const uint32_t word = room >= sizeof(word) ? word_at(code) : 0;
	long distance;

	*step = (struct step){ sizeof(word), falls_through(word), .is_call = is_direct_call(word) };
	if (branch_distance(word, &distance))
		step->target = address + distance;
	if (is_indirect_call(word) || is_indirect_jump(word))
		return JUMPS_THROUGH_POINTER;
	if (IS(word, 0xffe0001f, 0xd4000001))
		return "it uses syscall instructions";
	if (IS(word, 0xffdfffe0, 0xd51bd040)) /* tpidr_el0 */
		return USES_TLS;
	return uses_vectors(word) ? USES_VECTORS : note_stack(word, step);
}

/* adrp x16; ldr x17, [x16, #offset]; add x16; br x17 */
uint64_t plt_slot(const uint8_t *code, size_t room, uint64_t address)
{
	uint32_t page, load;

	if (room >= PLT_SIZE + 4 && word_at(code) == BTI_C)
		return plt_slot(code + 4, room - 4, address + 4);
	if (room < PLT_SIZE)
		return 0;
	page = word_at(code);
	load = word_at(code + 4);
	if (!IS(page, 0x9f00001f, 0x90000010) || !IS(load, 0xffc003ff, 0xf9400211) ||
	    word_at(code + 12) != 0xd61f0220)
		return 0;
	return (address & -4096UL) + (signed_field(page, 5, 19) * 4 + (page >> 29 & 3)) * 4096 +
	       (load >> 10 & 0xfff) * 8UL;
}

// SPDX-License-Identifier: MIT
#include "lead.h"

#include "decode.h"

#define LONG_CONDITIONAL_JUMP 0x80

/* A set of general registers, with a bit more for the flags. */
typedef uint32_t registers;
#define FLAGS (1U << 16)
#define SET_OF(name) (1U << (ZYDIS_REGISTER_##name - ZYDIS_REGISTER_RAX))

struct effect {
	registers reads, writes;
	bool is_plain; /* it does nothing else, but for loads */
};

static registers set_of(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_FLAGS)
		return FLAGS;
	if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
		return 0;
	return 1U << ZydisRegisterGetId(whole);
}

static bool clears_register(const instruction *decoded, const ZydisDecodedOperand *operands)
{
	return decoded->mnemonic == ZYDIS_MNEMONIC_XOR &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[0].reg.value == operands[1].reg.value;
}

static struct effect effect_of(const instruction *decoded, const ZydisDecodedOperand *operands)
{
	struct effect effect = { .is_plain = true };

	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + decoded->operand_count; operand++) {
		bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			effect.reads |= set_of(operand->mem.base) | set_of(operand->mem.index);
			effect.is_plain &= !is_written;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			registers set = set_of(operand->reg.value);

			effect.reads |= operand->actions == ZYDIS_OPERAND_ACTION_WRITE ? 0 : set;
			effect.writes |= is_written ? set : 0;
			effect.is_plain &= set != 0;
		}
	}
	if (clears_register(decoded, operands))
		effect.reads = 0;
	return effect;
}

/* Of the instructions so far. */
struct history {
	registers inputs, outputs;
	bool has_branched, is_restartable;
};

/*
 * To run again, they must not have overwritten what they started from, or what a branch that is
 * taken the second time would need. The runtime itself uses %rcx and %r11.
 */
static void add_to_history(struct history *history, const instruction *decoded,
			   const ZydisDecodedOperand *operands, bool is_branch)
{
	const struct effect effect = effect_of(decoded, operands);

	history->has_branched |= is_branch;
	history->inputs |= effect.reads & ~history->outputs;
	history->outputs |= effect.writes;
	history->is_restartable &=
		(is_branch || effect.is_plain) &&
		!(history->inputs & (history->outputs | SET_OF(RCX) | SET_OF(R11))) &&
		!(history->outputs & (history->has_branched ? ~FLAGS : SET_OF(R11) | SET_OF(RSP)));
}

bool lead_is_restartable(const uint8_t *lead, const uint8_t *syscall)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct history history = { .is_restartable = true };
	instruction decoded;

	for (; lead < syscall && decode(lead, syscall - lead, &decoded, operands);
	     lead += decoded.length)
		add_to_history(&history, &decoded, operands, false);
	return history.is_restartable;
}

static int32_t constant_in_eax(const instruction *decoded, const ZydisDecodedOperand *operands)
{
	if (operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operands[0].reg.value != ZYDIS_REGISTER_EAX &&
	     operands[0].reg.value != ZYDIS_REGISTER_RAX))
		return UNKNOWN_NUMBER;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (int32_t)operands[1].imm.value.s;
	return clears_register(decoded, operands) ? 0 : UNKNOWN_NUMBER;
}

/* The number that they leave in %eax, or UNKNOWN_NUMBER. */
static int32_t lead_number(const uint8_t *lead, const uint8_t *syscall)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	int32_t number = UNKNOWN_NUMBER;
	instruction decoded;

	for (; lead < syscall && decode(lead, syscall - lead, &decoded, operands);
	     lead += decoded.length)
		if (effect_of(&decoded, operands).writes & SET_OF(RAX))
			number = constant_in_eax(&decoded, operands);
	return number;
}

/* Writes the site's code, and fills in its sizes. */
static void lead_move(const uint8_t *file, struct recorded_site *site, uint8_t code[LONGEST_CODE])
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const uint8_t *lead = file + site->lead, *syscall = file + site->syscall;
	uint8_t *at = code, distances[LONGEST_LEAD];
	struct history history = { .is_restartable = true };
	instruction decoded;

	for (const uint8_t *from = lead;
	     from < syscall && decode(from, syscall - from, &decoded, operands);
	     from += decoded.length) {
		uint8_t *field = at + decoded.raw.disp.offset;
		long distance;
		const bool is_branch = branch_distance(&decoded, &distance);
		int32_t moved;

		if (is_branch) {
			*at++ = 0x0f;
			*at++ = LONG_CONDITIONAL_JUMP | (decoded.opcode & 0x0f);
			field = at;
			at += sizeof(moved);
		} else {
			at = mempcpy(at, from, decoded.length);
			distance = decoded.raw.disp.value;
		}
		add_to_history(&history, &decoded, operands, is_branch);
		if (history.is_restartable)
			site->restartable_size = (uint8_t)(at - code);
		if (is_branch)
			site->branching_size = (uint8_t)(at - code);
		if (!(decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
			continue;
		moved = (int32_t)(distance + (from + decoded.length - lead) - (at - code));
		memcpy(field, &moved, sizeof(moved));
		distances[site->distance_count++] = (uint8_t)(field - code);
	}
	site->code_size = (uint8_t)(at - code);
	memcpy(at, distances, site->distance_count);
}

/* Unwinders recognise a signal frame by these very bytes, so they stay. */
static bool is_sigreturn(const uint8_t *file, const struct recorded_site *site)
{
	static const uint8_t load[] = { 0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0 };

	return site->syscall >= sizeof(load) &&
	       !memcmp(file + site->syscall - sizeof(load), load, sizeof(load));
}

size_t lead_describe(const uint8_t *file, struct recorded_site *site, uint8_t code[LONGEST_CODE])
{
	if (is_sigreturn(file, site))
		*site = (struct recorded_site){ site->syscall, .number = SYS_rt_sigreturn };
	if (!site->lead)
		return 0;
	site->number = lead_number(file + site->lead, file + site->syscall);
	lead_move(file, site, code);
	return site->code_size + site->distance_count;
}

// SPDX-License-Identifier: MIT
#include "raw/scan/step.h"

#include "decode.h"

static const char *note_operand(const ZydisDecodedOperand *operand, struct step *step)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		if (operand->mem.segment == ZYDIS_REGISTER_FS)
			return USES_TLS;
		if (operand->mem.base == ZYDIS_REGISTER_RSP ||
		    (operand->mem.base == ZYDIS_REGISTER_RBP && step->has_frame_pointer))
			if (-operand->mem.disp.value > step->depth)
				step->depth = -operand->mem.disp.value;
	}
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return NULL;
	switch (ZydisRegisterGetClass(operand->reg.value)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
	case ZYDIS_REGCLASS_FLAGS:
	case ZYDIS_REGCLASS_IP:
		return NULL;
	default:
		return USES_VECTORS;
	}
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

static const char *note_stack(const instruction *decoded, const ZydisDecodedOperand *operands,
			      struct step *step)
{
	bool adds = decoded->mnemonic == ZYDIS_MNEMONIC_ADD;

	if (decoded->mnemonic == ZYDIS_MNEMONIC_PUSH || step->is_call) {
		step->growth = 8;
	} else if (decoded->operand_count_visible &&
		   is_register(&operands[0], ZYDIS_REGISTER_RSP)) {
		if ((!adds && decoded->mnemonic != ZYDIS_MNEMONIC_SUB) ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return HAS_LOOSE_FRAME;
		step->growth = adds ? -operands[1].imm.value.s : operands[1].imm.value.s;
	} else if (decoded->operand_count_visible == 2 &&
		   is_register(&operands[1], ZYDIS_REGISTER_RSP)) {
		step->has_frame_pointer |= is_register(&operands[0], ZYDIS_REGISTER_RBP);
	}
	return NULL;
}

const char *step_decode(const uint8_t *code, size_t room, uint64_t address, struct step *step)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const char *reason = NULL;
	instruction decoded;
	long distance;

	if (!decode(code, room, &decoded, operands))
		return "it has an instruction that is unknown";
	*step = (struct step){ decoded.length, falls_through(&decoded),
			       decoded.mnemonic == ZYDIS_MNEMONIC_CALL,
			       .has_frame_pointer = step->has_frame_pointer };
	if (decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
	    decoded.meta.category == ZYDIS_CATEGORY_STRINGOP ||
	    decoded.meta.category == ZYDIS_CATEGORY_AVX)
		return "it uses syscall, string or AVX instructions";
	if (branch_distance(&decoded, &distance)) {
		step->target = address + decoded.length + distance;
	} else if (step->is_call || decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
		if (operands->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operands->mem.base != ZYDIS_REGISTER_RIP)
			return JUMPS_THROUGH_POINTER;
		step->slot = address + decoded.length + operands->mem.disp.value;
	}
	for (int i = 0; i < decoded.operand_count && !reason; i++)
		reason = note_operand(&operands[i], step);
	return reason ?: note_stack(&decoded, operands, step);
}

/* An entry is one jump through its slot, which step_decode() knows. */
uint64_t plt_slot(const uint8_t *code, size_t room, uint64_t address)
{
	(void)code;
	(void)room;
	(void)address;
	return 0;
}

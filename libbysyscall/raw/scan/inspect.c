// SPDX-License-Identifier: MIT
/*
 * Whether a hook's function can be called where the program stands: with its TLS, its vector
 * registers, and what may be the last bytes of a goroutine's stack. In doubt, it cannot.
 */
#include "raw/x86_64/scan/decode.h"
#include "scan.h"

#define MOST_INSTRUCTIONS 2048
#define MOST_STACK 128

struct inspection {
	const uint8_t *start, *end; /* of the segment */
	const uint8_t *seen[MOST_INSTRUCTIONS];
	size_t count;
	/* Of all its frames together, as if each called the next. */
	long stack, red_zone;
	bool has_frame_pointer;
};

static bool is_new(struct inspection *inspection, const uint8_t *code)
{
	for (size_t i = 0; i < inspection->count; i++)
		if (inspection->seen[i] == code)
			return false;
	inspection->seen[inspection->count++] = code;
	return true;
}

static const char *inspect_operand(struct inspection *inspection,
				   const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		if (operand->mem.segment == ZYDIS_REGISTER_FS)
			return "it uses thread-local storage or the stack protector";
		if (operand->mem.base == ZYDIS_REGISTER_RSP ||
		    (operand->mem.base == ZYDIS_REGISTER_RBP && inspection->has_frame_pointer))
			if (-operand->mem.disp.value > inspection->red_zone)
				inspection->red_zone = -operand->mem.disp.value;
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
		return "it uses vector registers; try -mgeneral-regs-only";
	}
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

static const char *inspect_stack(struct inspection *inspection, const instruction *decoded,
				 const ZydisDecodedOperand *operands)
{
	bool adds = decoded->mnemonic == ZYDIS_MNEMONIC_ADD;

	if (decoded->mnemonic == ZYDIS_MNEMONIC_PUSH || decoded->mnemonic == ZYDIS_MNEMONIC_CALL) {
		inspection->stack += 8;
	} else if (decoded->operand_count_visible &&
		   is_register(&operands[0], ZYDIS_REGISTER_RSP)) {
		long growth = adds ? -operands[1].imm.value.s : operands[1].imm.value.s;

		if ((!adds && decoded->mnemonic != ZYDIS_MNEMONIC_SUB) ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return "its stack frame has no fixed size";
		inspection->stack += growth > 0 ? growth : 0;
	} else if (decoded->operand_count_visible == 2 &&
		   is_register(&operands[1], ZYDIS_REGISTER_RSP)) {
		inspection->has_frame_pointer |= is_register(&operands[0], ZYDIS_REGISTER_RBP);
	}
	return inspection->stack + inspection->red_zone > MOST_STACK
		       ? "it needs over 128 bytes of stack"
		       : NULL;
}

static const char *inspect_from(struct inspection *inspection, const uint8_t *code)
{
	const char *reason = NULL;
	bool goes_on = true;

	while (!reason && goes_on && is_new(inspection, code)) {
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		instruction decoded;
		long distance;

		if (code < inspection->start || code >= inspection->end)
			return "it leaves the hook's code";
		if (inspection->count == MOST_INSTRUCTIONS ||
		    !decode(code, inspection->end - code, &decoded, operands))
			return "it is too long to inspect";
		if (decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
		    decoded.meta.category == ZYDIS_CATEGORY_STRINGOP ||
		    decoded.meta.category == ZYDIS_CATEGORY_AVX)
			return "it uses syscall, string or AVX instructions";
		for (int i = 0; i < decoded.operand_count && !reason; i++)
			reason = inspect_operand(inspection, &operands[i]);
		reason = reason ?: inspect_stack(inspection, &decoded, operands);

		code += decoded.length;
		goes_on = falls_through(&decoded);
		if (branch_distance(&decoded, &distance)) {
			size_t before = inspection->count;

			reason = reason ?: inspect_from(inspection, code + distance);
			if (!reason && decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
			    before == inspection->count)
				return "it calls one function twice, perhaps by recursion";
		} else if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL ||
			   decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
			return "it calls libc, or jumps through a pointer";
		}
	}
	return reason;
}

const char *why_function_is_slow(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->segment_count && !image_relocates_text(image); i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		const uint8_t *start = image->bytes + segment->p_offset;

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return inspect_from(&(struct inspection){ start, start + segment->p_filesz,
								  .count = 0 },
					    start + (address - segment->p_vaddr));
	}
	return "its code is not as in the hook's file";
}

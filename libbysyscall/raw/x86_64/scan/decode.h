/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_RAW_DECODE_H
#define BYSYSCALL_RAW_DECODE_H

#include <Zydis/Zydis.h>
#include <stdbool.h>

typedef ZydisDecodedInstruction instruction;

static inline bool decode(const void *code, size_t size, instruction *decoded,
			  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, decoded, operands));
}

/* Much quicker. Gives the mnemonic, the length and the raw fields. */
static inline bool skim(const void *code, size_t size, instruction *decoded)
{
	static ZydisDecoder decoder;
	static bool is_ready;

	if (!is_ready) {
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
		is_ready = true;
	}
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, decoded));
}

/* Whether it is a direct jump or call, to this far beyond its own end. */
static inline bool branch_distance(const instruction *decoded, long *distance)
{
	*distance = decoded->raw.imm[0].value.s;
	return decoded->raw.imm[0].is_relative;
}

static inline bool falls_through(const instruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return false;
	default:
		return true;
	}
}

#endif

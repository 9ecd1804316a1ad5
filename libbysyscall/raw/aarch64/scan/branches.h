/* SPDX-License-Identifier: MIT */
/* Where control goes after an instruction. They are all one word, so a few masks tell. */
#ifndef BYSYSCALL_RAW_BRANCHES_H
#define BYSYSCALL_RAW_BRANCHES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define IS(word, mask, pattern) (((word) & (mask)) == (pattern))

static inline uint32_t word_at(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

static inline long signed_field(uint32_t word, int lowest, int width)
{
	return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

/* bl */
static inline bool is_direct_call(uint32_t word)
{
	return IS(word, 0xfc000000, 0x94000000);
}

/* br, blr and ret, with or without authentication. */
static inline bool goes_through_register(uint32_t word)
{
	return IS(word, 0xfe9f0000, 0xd61f0000);
}

static inline bool is_indirect_call(uint32_t word)
{
	return goes_through_register(word) && (word >> 21 & 3) == 1;
}

static inline bool is_indirect_jump(uint32_t word)
{
	return goes_through_register(word) && (word >> 21 & 3) == 0;
}

/* Whether it is a direct branch or call, to this far from itself. */
static inline bool branch_distance(uint32_t word, long *distance)
{
	if (IS(word, 0x7c000000, 0x14000000)) /* b, bl */
		*distance = 4 * signed_field(word, 0, 26);
	else if (IS(word, 0xff000000, 0x54000000) ||
		 IS(word, 0x7e000000, 0x34000000)) /* b.cond, cbz */
		*distance = 4 * signed_field(word, 5, 19);
	else if (IS(word, 0x7e000000, 0x36000000)) /* tbz */
		*distance = 4 * signed_field(word, 5, 14);
	else
		return false;
	return true;
}

/* Not b, br, ret, brk or udf. */
static inline bool falls_through(uint32_t word)
{
	return !IS(word, 0xfc000000, 0x14000000) &&
	       (!goes_through_register(word) || is_indirect_call(word)) &&
	       !IS(word, 0xffe0001f, 0xd4200000) && word >> 16;
}

#endif

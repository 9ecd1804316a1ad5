// SPDX-License-Identifier: MIT
#include "symbols.h"

#define GROUP_ENTRY(name, group, kind) [CALL_##name] = (group),
#define NAME_ENTRY(name, group, kind) [CALL_##name] = #name,
#define ID_NEED(name, group, kind) [CALL_##name] = NEED_##name,
#define TIME_NEED(name, group, kind) [CALL_##name] = NEED_CPUTIME,
#define RANDOM_NEED(name, group, kind) [CALL_##name] = NEED_RANDOM,

const unsigned int need_of[SYMBOL_COUNT] = { FOR_EACH_IDENTITY_CALL(ID_NEED) FOR_EACH_TIME_CALL(
	TIME_NEED) FOR_EACH_RANDOM_CALL(RANDOM_NEED) };
const unsigned char group_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(GROUP_ENTRY) };
const char *const name_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(NAME_ENTRY) };

// SPDX-License-Identifier: MIT
#include "symbols.h"

#define GROUP_ENTRY(name, group, kind) [CALL_##name] = (group),
#define NAME_ENTRY(name, group, kind) [CALL_##name] = #name,

const unsigned char group_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(GROUP_ENTRY) };
const char *const name_of[SYMBOL_COUNT] = { FOR_EACH_SYMBOL(NAME_ENTRY) };

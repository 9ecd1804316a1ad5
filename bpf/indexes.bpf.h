/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* An index names a slot in any table. The host's come first, and then each tenant's chunk. */
#ifndef BYSYSCALL_INDEXES_BPF_H
#define BYSYSCALL_INDEXES_BPF_H

#include "settings.bpf.h"

#define WORD_BITS 64

static __always_inline __u32 first_index(__u32 table)
{
	return table == HOST_TABLE
		       ? 0
		       : FIRST_TENANT_INDEX(settings.slots) + (table - 1) * TENANT_SLOTS;
}

static __always_inline __u32 index_count(__u32 table)
{
	return table == HOST_TABLE ? settings.slots : TENANT_SLOTS;
}

static __always_inline __u32 table_of_index(__u32 index)
{
	return index < first_index(1) ? HOST_TABLE : 1 + (index - first_index(1)) / TENANT_SLOTS;
}

__hidden bool index_take(__u32 table, __u32 *index);
__hidden int index_return(__u32 index);
/* Whether any of the WORD_BITS indexes from this one is taken. */
__hidden bool index_word_is_used(__u32 first);

#endif

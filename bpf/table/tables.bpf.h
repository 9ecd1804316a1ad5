/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The tables that clients map: the host's, and one for each container. */
#ifndef BYSYSCALL_TABLES_BPF_H
#define BYSYSCALL_TABLES_BPF_H

#include "settings.bpf.h"

/* NULL if there is no such table, or this daemon has been retired. */
__hidden void *chunk_of(__u32 table, __u32 index);

#define CHUNK_OF_PART(part) (offsetof(struct table, part) / CHUNK_SIZE)
#define header_of(table) ((struct table_header *)chunk_of(table, CHUNK_OF_PART(header)))

/* A process has the id that the table's pid namespace gives it. The host's has global ids. */
__hidden __u32 *exit_counter(__u32 table, __u32 tgid);
__hidden struct activity *activity_of(__u32 table, __u32 tgid);
__hidden __u64 *descriptor_cell(__u32 table, __u32 index);
__hidden struct slot *slot_at(__u32 table, __u32 index);

static __always_inline __u64 reset_time_of(__u32 table)
{
	const struct table_header *header = header_of(table);

	return header ? READ_ONCE(header->reset_time) : 0;
}

/* The slot's owner is leaving, or is unknown to this daemon. */
static __always_inline void slot_clear(struct slot *slot)
{
	const __u32 interruptions = slot->interruptions;

	ordered_add(&slot->generation, NEXT_OWNER);
	__builtin_memset(&slot->pid, 0, sizeof(*slot) - offsetof(struct slot, pid));
	slot->interruptions = interruptions + 1;
}

/* Whether nothing but its pin keeps a table: no descriptor, and no mapping. */
__hidden bool table_is_unused(__u32 table);
__hidden __u32 table_capacity(__u32 table);
/* Frees every slot, and ends every watch and count. Generations go on. */
__noinline int table_reset(__u32 table);
__hidden int table_wipe(__u32 table);
__hidden int table_open(__u32 table);
/* Closes them all. No hook of this daemon writes to one again, so the next can take them over. */
__hidden int tables_retire(void);

#endif

/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The tables that clients map: the host's, and one for each container. */
#ifndef BYSYSCALL_TABLES_BPF_H
#define BYSYSCALL_TABLES_BPF_H

#include "control.h"
#include "inquiry.h"
#include "kernel.h"

__hidden union chunk *chunk_of(__u32 table, __u32 index);
__hidden union chunk *former_chunk_of(__u32 table, __u32 index);
/* A process has the id that the table's pid namespace gives it. The host's table uses global ids.
 */
__hidden __u32 *exit_counter(__u32 table, __u32 tgid);
__hidden struct activity *activity_of(__u32 table, __u32 tgid);
__hidden __u64 *descriptor_cell(__u32 table, __u32 index);

/* Whether nothing but its pins keep a table: no descriptor, and no mapping. */
__hidden bool table_is_unused(__u32 table);
__hidden bool former_is_unused(__u32 table);
__hidden int table_wipe(__u32 table);

#endif

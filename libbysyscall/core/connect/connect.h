/* SPDX-License-Identifier: MIT */
/* How a process gets its table, once. abi/connect.h has the protocol. */
#ifndef BYSYSCALL_CONNECT_H
#define BYSYSCALL_CONNECT_H

#include "process.h"

#pragma GCC visibility push(hidden)

/* For the constructor. With BYSYSCALL_ENROL=hot it may leave the work to connect_if_deferred(). */
void connect_at_start(__u32 most_slots);
/* Gives the connection's final state. */
enum reason connect_if_deferred(void);

/* NULL if the process does not map that slot. */
const struct slot *table_slot(__u32 index);
/* Unmaps the slots that the process has not used. */
bool table_shrink(void);

/* locking.c: mlockall(), which tries again after that. */
int lock_memory(enum route route, long flags);

#pragma GCC visibility pop

#endif

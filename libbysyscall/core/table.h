/* SPDX-License-Identifier: MIT */
/* Reaching the daemon's table. */
#ifndef BYSYSCALL_TABLE_H
#define BYSYSCALL_TABLE_H

#include "thread.h"

#pragma GCC visibility push(hidden)

/* table.c */
struct broker_call;
/* Points @into at what the reply names, and maps it if need be: with no @broker, from its pin. */
enum reason table_attach(const struct enrolment *reply, struct broker_call *broker,
			 struct thread *into);
bool table_is_brokered(void);
void table_attach_more(void);
/* Maps it if need be. NULL unless the table is the one that began at @instance. */
const union chunk *table_chunk(uint64_t instance, unsigned int index);
/* NULL until it has been mapped. */
const union chunk *table_start(void);

/* pins.c */
long pin_open(const char *path);
bool can_open(const char *path);
enum reason pin_failure(long error);

#pragma GCC visibility pop

#endif

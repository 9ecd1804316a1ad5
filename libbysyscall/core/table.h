/* SPDX-License-Identifier: MIT */
/* Reaching the daemon's table. */
#ifndef BYSYSCALL_TABLE_H
#define BYSYSCALL_TABLE_H

#include "thread.h"

#pragma GCC visibility push(hidden)

/* table.c */
enum reason table_attach(const struct enrolment *reply, struct thread *into);

/* pins.c */
long pin_open(const char *path);
enum reason pin_failure(long error);

void table_attach_more(void);
bool table_is_mapped(void);

#pragma GCC visibility pop

#endif

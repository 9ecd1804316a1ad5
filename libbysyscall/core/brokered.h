/* SPDX-License-Identifier: MIT */
/* Enrolment without bpf(): the library's side of inquiry.h. */
#ifndef BYSYSCALL_BROKERED_H
#define BYSYSCALL_BROKERED_H

#include "reasons.h"
#include "sys.h"

#pragma GCC visibility push(hidden)

struct inquiry;

/*
 * Opens the pin, and learns what this thread's filters refuse. If that lets it enrol, gives the
 * descriptor and the next request, for brokered_enrol(), which closes it.
 */
enum reason brokered_begin(long *fd, struct inquiry *inquiry);
enum reason brokered_enrol(long fd, struct inquiry *inquiry);
/* For a process that has failed to get its first table. It may rule out another attempt. */
void brokered_note_failure(enum reason failure);

/* Gives the descriptor of the table that began at @instance. */
enum reason broker_fetch_table(__u64 instance, long *fd);
/* How many calls to leave to the kernel after that has failed. */
unsigned int broker_backoff(void);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/* Enrolment without bpf(): the library's side of inquiry.h. */
#ifndef BYSYSCALL_BROKERED_H
#define BYSYSCALL_BROKERED_H

#include "inquire.h"
#include "reasons.h"

#pragma GCC visibility push(hidden)

/* Learns what this thread's filters refuse, unless @inquiry is open already. The caller closes it.
 */
enum reason brokered_begin(struct open_inquiry *inquiry);
enum reason brokered_enrol(struct open_inquiry *inquiry, const struct enrolment *request);

/* For a process with a filter that has failed to get its first table. */
void brokered_note_failure(enum reason failure);
/* Lets a container try again, once this thread has waited. */
void brokered_allow_retry(void);

/* A connection to the broker. The caller hangs up. */
struct broker_call {
	long socket;
	enum reason failure;
};

#define NEW_BROKER_CALL      \
	{                    \
		.socket = -1 \
	}

/* Optional. The broker then works while the caller does. */
void broker_dial(struct broker_call *call);
/* Gives the descriptor of the table that began at @instance. */
enum reason broker_fetch_table(struct broker_call *call, __u64 instance, long *fd);
void broker_hang_up(const struct broker_call *call);
/* How many calls to leave to the kernel after the broker has been slow. */
unsigned int broker_backoff(void);

#pragma GCC visibility pop

#endif

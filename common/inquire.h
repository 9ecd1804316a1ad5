/* SPDX-License-Identifier: MIT */
/* Asking the daemon what this thread's seccomp filters refuse of the rows in needs.h. */
#ifndef BYSYSCALL_INQUIRE_H
#define BYSYSCALL_INQUIRE_H

#include <linux/filter.h>

#include "needs.h"

#pragma GCC visibility push(hidden)

/* With just the call that the program's dynamic loader has made. */
long open_as_the_loader_does(const char *path);

struct inquiry inquiry_about(unsigned int wanted);
/* Turns a request into its reply, from an open INQUIRY_PIN. Returns an error, or the result. */
long inquire(long fd, struct inquiry *inquiry);
/* The same, opening and closing the pin itself. */
long inquire_once(struct inquiry *inquiry);

/* An inquiry, and the pin on which the next can follow it. */
struct open_inquiry {
	long fd; /* negative while it is closed */
	struct inquiry content;
};

/* As inquire_once(), but the pin stays open if the result is ENROL_OK. */
long inquiry_open(struct open_inquiry *inquiry);
void inquiry_close(struct open_inquiry *inquiry);

/* For a filter that the program has just installed. */
unsigned int refusals_of(const struct sock_fprog *filter, unsigned int wanted);

#pragma GCC visibility pop

#endif

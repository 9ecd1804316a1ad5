/* SPDX-License-Identifier: MIT */
/* Finding out what seccomp filters refuse of the rows in required_syscalls.h. */
#ifndef BYSYSCALL_QUERY_H
#define BYSYSCALL_QUERY_H

#include <linux/filter.h>
#include <stdbool.h>

#include "required_syscalls.h"

#pragma GCC visibility push(hidden)

extern const struct call_pattern required_syscalls[];
extern const unsigned int required_count;

/* False under musl. */
bool glibc_is_at_least(int major, int minor);
/* With just the call that the program's dynamic loader has made. */
long open_as_the_loader_does(const char *path);

/* Turns a request into its reply. Returns an error, or an enum enrol_result. */
long query_daemon(struct connect_query *query);

/* For a filter that the program has just installed. */
unsigned int refusals_of(const struct sock_fprog *filter, unsigned int wanted);

#pragma GCC visibility pop

#endif

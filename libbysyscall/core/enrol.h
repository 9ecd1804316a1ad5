/* SPDX-License-Identifier: MIT */
/* Giving a thread its slot in the table, and the slow path that decides when to. */
#ifndef BYSYSCALL_ENROL_H
#define BYSYSCALL_ENROL_H

#include <signal.h>

#include "symbols.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

/* Blocking these would not delay them, and a watch must see them as the program has them. */
#define SYNCHRONOUS_SIGNALS (1ULL << (SIGSYS - 1) | 1ULL << (SIGBUS - 1) | 1ULL << (SIGSEGV - 1))

/* gates.c: a reason that no enrolment can cure. */
enum reason permanent_fallback_reason(enum route route, enum call call);
bool gates_should_open(void);
void process_open_gates(void);
/* For a thread that has its slot, once the command has shut them. */
void reopen_gates(void);

/* enrol.c */
/* Whether the program has made any call that we could answer. */
extern bool has_asked;
extern bool has_changed_root;
/* With a @watch, it also asks for that. */
enum reason enrol(struct watch *watch);
/* Also maps all that later threads and children need to enrol without the pins. */
enum reason enrol_for_good(void);
/* For code that needs no slot, but must learn of a filter on top of an inherited one. */
void enrol_for_the_mark(void);

/* slow.c */
/* enrol(), for a caller that counts its own misses. They shorten the wait for a failed broker. */
enum reason enrol_after_misses(struct watch *watch, unsigned int misses);
/* Only an enrolment ends a lockout, so code that waits for that gives its misses here. */
void enrol_if_locked_out(unsigned int misses);
typedef bool reader(enum call call, const uint64_t *gate, void *answer);
enum reason read_or_enrol(enum route route, enum call call, reader *read, void *answer);
bool read_slowly(enum route route, enum call call, reader *read, void *answer);

#pragma GCC visibility pop

#endif

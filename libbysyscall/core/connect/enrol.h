/* SPDX-License-Identifier: MIT */
/* Giving a thread its slot in the table, and the slow path that decides when to. */
#ifndef BYSYSCALL_ENROL_H
#define BYSYSCALL_ENROL_H

#include "thread.h"

#pragma GCC visibility push(hidden)

/* enrol.c */
/* Unless @watched_fd is NO_WATCH, it also asks for a @watch. */
enum reason enrol_watching(struct thread *thread, int watched_fd, struct watch *watch);
#define enrol(thread) enrol_watching(thread, NO_WATCH, NULL)
/* Enrols the calling thread if need be. Gives the reason why it may not make these syscalls. */
enum reason enrol_for(unsigned int needs);

/* slow.c */
/* A NULL reader wants only a valid slot. */
typedef bool reader(struct thread *thread, enum call call, void *answer);
/* After REASON_TRACED there is an answer, but the caller must give the kernel's, and compare. */
enum reason read_or_enrol(struct thread *thread, enum route route, enum call call, reader *read,
			  void *answer);
void note_tracers_answer(struct thread *thread, enum call call, bool agrees);

#pragma GCC visibility pop

#endif

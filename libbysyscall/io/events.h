/* SPDX-License-Identifier: MIT */
/* What the program is about to do. The wrappers say it here, and each mode hears what it needs. */
#ifndef BYSYSCALL_IO_EVENTS_H
#define BYSYSCALL_IO_EVENTS_H

#include "io/file/file.h"
#include "io/local/local.h"
#include "io/packets/packets.h"
#include "io/tcp/tcp.h"

#pragma GCC visibility push(hidden)

/* The process that called vfork(). Its child shares all this memory, but not the descriptors. */
extern THREAD_LOCAL long vforked_from;

static inline bool sockets_are_tracked(void)
{
	if (!mode_is_ready(MODE_TRACK_SOCKETS))
		return false;
	if (vforked_from && vforked_from == sys(SYS_getpid))
		vforked_from = 0;
	return !vforked_from && !is_flushing;
}

static inline bool thread_holds_output(void)
{
	return turn_has_queued() || held_header;
}

/* MSG_MORE corks a UDP socket, and MSG_OOB leaves a mark that nothing shows. */
static inline int unusual_flags(unsigned int state)
{
	return state & SOCKET_STREAM ? MSG_OOB : MSG_OOB | MSG_MORE;
}

/* Whether a transfer can go straight to libc. A socket that gains nothing should cost nothing. */
static ALWAYS_INLINE bool transfer_is_plain(int fd, int flags)
{
	struct socket *socket;
	unsigned int state;

	if (!mode_is_ready(MODE_TRACK_SOCKETS))
		return true;
	socket = socket_find(fd);
	state = socket ? LOAD(socket->state) : SOCKET_LOOP;
	if ((state & (SOCKET_LOOP | SOCKET_RAW)) || (flags & unusual_flags(state)) ||
	    LOAD(socket->error) || thread_holds_output() || mode_is_ready(MODE_BY_HAND) ||
	    is_counting())
		return false;
	return (state & SOCKET_PLAIN) || (LOAD(socket->modes) == modes_on() &&
					  socket_is_resting(socket) && !local_look_is_due(socket));
}

/* routing.c. These return true if they have set the transfer's result. */
bool event_sending(struct transfer *transfer);
bool event_receiving(struct transfer *transfer);
/* Takes, and returns, a libc function's result. */
ssize_t event_transferred(int fd, ssize_t result);

/* events.c */
/* The thread may block, or be seen from outside. */
void event_waiting(void);
/* The same, unless @fd is a regular file. */
void event_using(int fd);
void event_opened(int fd, unsigned int state);
void event_closing(int fd);
void event_closing_range(unsigned int first, unsigned int last, long flags);
/* A change after which @fd must be examined again. */
void event_configuring(int fd);
/* The same, for one that the local mode cannot follow. */
void event_upsetting(int fd);
/* From now on @fd may be reached in ways that we do not follow. */
void event_bypassing(int fd);
void event_shutting_down(int fd, int how);
void event_duplicating(int fd, int replaced);

void event_forking(void);
void event_spawning(void);
void event_cloning(unsigned long flags);
void event_unsharing(long flags);
void event_signalling(void);
void event_thread_exiting(void);
void event_exiting(void);
void event_limiting(long resource, long limit);
void event_locking_memory(void);
/* The signal's action is about to be reached by a way that we cannot stand in. */
void event_handler_escaping(long signal);
/* These may give the program a way to any socket around the wrappers. */
void event_loading(long flags);
void event_resolving(void *handle, const char *name, const void *caller);
/* Turns the socket modes off for good, with nothing left queued. */
void sockets_stand_aside(const char *why);
void sockets_retire(void);

#pragma GCC visibility pop

#endif

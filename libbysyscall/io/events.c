// SPDX-License-Identifier: MIT
/* What each mode must do before a descriptor, or the process, changes. */
#include "events.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/resource.h>

THREAD_LOCAL long vforked_from;

void event_waiting(void)
{
	if (!sockets_are_tracked())
		return;
	coalesce_push();
	turn_flush();
}

void event_using(int fd)
{
	if (thread_holds_output() && sockets_are_tracked() && !socket_is_file(fd))
		event_waiting();
}

void event_opened(int fd, unsigned int state)
{
	if (fd < 0 || !sockets_are_tracked())
		return;
	local_closing(fd, true);
	socket_opened(fd, state);
	packets_closing(fd);
}

void event_closing(int fd)
{
	file_closing(fd);
	if (!sockets_are_tracked())
		return;
	event_using(fd);
	local_closing(fd, false);
	children_closing(fd);
	/* Its owner may be holding a header, which a close over unread input would discard. */
	if ((socket_state(fd) & SOCKET_MANAGED) && !socket_is_ours(socket_find(fd)))
		socket_release(fd, SOCKET_PLAIN);
	socket_closing(fd);
	packets_closing(fd);
}

void event_closing_range(unsigned int first, unsigned int last, long flags)
{
	unsigned int limit =
		sockets_limit() > WATCHABLE_DESCRIPTORS ? sockets_limit() : WATCHABLE_DESCRIPTORS;

	event_unsharing(flags & CLOSE_RANGE_UNSHARE ? CLONE_FILES : 0);
	if (sockets_are_tracked() && !(flags & CLOSE_RANGE_CLOEXEC))
		local_reaching(last < INT_MAX ? (int)last : INT_MAX);
	for (unsigned int fd = first; fd <= last && fd < limit && !(flags & CLOSE_RANGE_CLOEXEC);
	     fd++)
		event_closing((int)fd);
}

static void release(int fd, unsigned int flags)
{
	event_using(fd);
	if (sockets_are_tracked())
		socket_release(fd, flags);
}

void event_configuring(int fd)
{
	if (socket_state(fd))
		STORE(socket_find(fd)->calls_to_rest, 0);
	if (sockets_are_tracked() && local_configuring(fd))
		event_using(fd);
	else
		release(fd, 0);
}

void event_upsetting(int fd)
{
	if (sockets_are_tracked())
		local_release(fd);
	event_configuring(fd);
}

void event_bypassing(int fd)
{
	if (sockets_are_tracked()) {
		local_reaching(fd);
		local_bypassing(fd);
	}
	release(fd, SOCKET_PLAIN);
}

/* A link can go on giving its input, and so need not wait for the peer. */
void event_shutting_down(int fd, int how)
{
	event_using(fd);
	if (how != SHUT_WR || !sockets_are_tracked() || !local_end(fd))
		event_bypassing(fd);
}

void event_duplicating(int fd, int replaced)
{
	event_bypassing(fd);
	if (replaced != fd && replaced >= 0 &&
	    (!socket_state(replaced) || seccomp_refused(NEED_SOCKETS) ||
	     sys(SYS_fcntl, fd, F_GETFD) >= 0))
		event_closing(replaced);
}

void event_forking(void)
{
	if (!mode_is_ready(SOCKET_MODES | MODE_BY_HAND))
		return;
	children_forking();
	sockets_release(SOCKET_FORKED);
}

/* After a pause nothing is queued for a while, which is longer than an exec takes. */
void event_spawning(void)
{
	if (!sockets_are_tracked())
		return;
	event_waiting();
	flusher_pause();
	sockets_release(SOCKET_SHARED);
	children_handing_on();
	flusher_resume();
}

void event_cloning(unsigned long flags)
{
	bool is_like_vfork = (flags & CLONE_VM) && (flags & CLONE_VFORK);

	if (!sockets_are_tracked())
		return;
	if ((flags & CLONE_FILES) || ((flags & CLONE_VM) && !is_like_vfork))
		sockets_stand_aside("the program has cloned a task that libc does not know of");
	event_spawning();
	if (is_like_vfork && !seccomp_refused(NEED_SOCKETS))
		vforked_from = sys(SYS_getpid);
}

void event_unsharing(long flags)
{
	event_waiting();
	if (flags & CLONE_FILES)
		sockets_stand_aside("a thread has a descriptor table of its own");
}

/* The signal may be this process's last. */
void event_signalling(void)
{
	event_waiting();
	for (int i = 0; sockets_are_tracked() && i < MOST_LOOPS; i++)
		if (LOAD(loops[i].owner))
			queue_flush(&loops[i]);
}

void event_thread_exiting(void)
{
	if (!sockets_are_tracked())
		return;
	loop_end(NULL);
	flusher_pause();
	flusher_resume();
}

void event_exiting(void)
{
	if (!sockets_are_tracked())
		return;
	event_waiting();
	flusher_pause();
	if (mode_is_ready(MODE_COALESCE | MODE_LOCAL))
		sockets_release(0); /* as for a close */
	modes_end(SOCKET_MODES);
}

/* A link's waits poll one descriptor more than the program's, which the new limit may forbid. */
void event_limiting(long resource, long limit)
{
	if ((int)resource == RLIMIT_NOFILE && limit && sockets_are_tracked())
		local_reaching(INT_MAX);
}

void event_locking_memory(void)
{
	files_stop("the program has locked its memory");
}

void event_handler_escaping(long signal)
{
	fault_unwrap((int)signal);
	signal_unwrap((int)signal);
}

void event_loading(long flags)
{
	if (flags & RTLD_DEEPBIND)
		sockets_stand_aside(
			"a library that was loaded with RTLD_DEEPBIND calls libc directly");
}

/* RTLD_NEXT leads to our wrapper from the objects before ours, and past it from the rest. */
void event_resolving(void *handle, const char *name, const void *caller)
{
	if (handle != RTLD_DEFAULT && mode_is_ready(SOCKET_MODES) &&
	    io_name_reaches_sockets(name) &&
	    next_follows_us(handle == RTLD_NEXT ? caller : NEXT(dlsym)(handle, name)))
		sockets_stand_aside("the program has found libc's own socket functions by dlsym()");
}

void sockets_stand_aside(const char *why)
{
	if (!sockets_are_tracked() || !mode_is_ready(SOCKET_MODES))
		return;
	event_waiting();
	flusher_pause();
	modes_stand_aside(SOCKET_MODES, why);
	sockets_release(SOCKET_PLAIN);
	flusher_resume();
}

/* With every socket mode off, and nothing left to hand over, the wrappers need not look at all. */
void sockets_retire(void)
{
	static bool has_tried;
	bool is_owed = LOAD(inbox_limit);

	if (LOAD(has_tried) || __atomic_exchange_n(&has_tried, true, __ATOMIC_RELAXED))
		return;
	flusher_pause();
	sockets_release(SOCKET_PLAIN);
	for (int fd = 0; fd < sockets_limit(); fd++)
		is_owed |= socket_state(fd) && LOAD(socket_at(fd)->error);
	if (!is_owed)
		modes_stand_aside(MODE_TRACK_SOCKETS, NULL);
}

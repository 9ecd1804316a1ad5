// SPDX-License-Identifier: MIT
/* The wrappers that wrapped.h describes in full: calls that we do not serve, but must hear of. */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>

#include "core/connect/thread.h"
#include "io/events.h"
#include "io/paths/paths.h"

#define ROBUST_KIND 16 /* of glibc's mutexes */

static int stream_descriptor(long stream)
{
	int saved_errno = errno, fd = stream ? fileno_unlocked((FILE *)stream) : -1;

	errno = saved_errno;
	return fd;
}

/* Without a stream it is all of them. One without a descriptor does its own writing. */
static void printing(long stream)
{
	if (!stream || stream_descriptor(stream) >= 0)
		event_using(stream_descriptor(stream));
}

static void connecting(int fd)
{
	event_upsetting(fd);
	if (sockets_are_tracked())
		socket_take_error(fd);
}

/* libc's own threads make those calls. */
static void using_aio(void)
{
	sockets_stand_aside("the program uses POSIX AIO, whose calls cannot be seen");
}

static void loading_into(long space, long flags)
{
	if (space != LM_ID_BASE)
		sockets_stand_aside("a library that dlmopen() has loaded has a libc of its own");
	event_loading(flags);
}

static void cancelling(long type)
{
	if ((int)type == PTHREAD_CANCEL_ASYNCHRONOUS)
		may_cancel_anywhere = true;
}

static void opened(long fd)
{
	event_opened((int)fd, 0);
}

static void opened_pair(long result, long fds)
{
	const int *pair = (const int *)fds;

	if ((int)result || !sockets_are_tracked())
		return;
	socket_mark_stale(pair[1]); /* before the flush for the first */
	opened(pair[0]);
	opened(pair[1]);
}

static void opened_stream(long stream)
{
	opened(stream_descriptor(stream));
}

/* Every argument register, and then a tail call: that serves printf(), execl() and vfork(). */
typedef double vector __attribute__((vector_size(16)));
#define VECTORS(X) X(s), X(t), X(u), X(v), X(w), X(x), X(y), X(z)
#define WORD(name) long name
#define VECTOR(name) vector name
#define PASS(name) name
#define PARAMETERS ARCH_ARGUMENT_WORDS(WORD), VECTORS(VECTOR)
#define CALL_NEXT(name) \
	((long (*)(long, ...))NEXT_ADDRESS(name))(ARCH_ARGUMENT_WORDS(PASS), VECTORS(PASS))

#define DEFINE_PASSING(name, condition, statement) \
	static long wrap_##name(PARAMETERS)        \
	{                                          \
		if (condition)                     \
			(statement);               \
		return CALL_NEXT(name);            \
	}                                          \
	WRAP(name, wrap_##name);

#define DEFINE_FLUSHING(name) DEFINE_PASSING(name, thread_holds_output(), event_waiting())
#define DEFINE_PRINTING(name, stream) \
	DEFINE_PASSING(name, thread_holds_output(), printing((long)(stream)))
#define DEFINE_ANNOUNCED(name, statement) DEFINE_PASSING(name, LOAD(ready_modes), statement)

/* To try a robust mutex that cannot be recovered leaves it locked. */
static bool may_try(enum wrapped which, const pthread_mutex_t *lock)
{
	return which != WRAPPED_pthread_mutex_lock || !(lock->__data.__kind & ROBUST_KIND);
}

#define DEFINE_LOCKING(name, try)                                                               \
	static int wrap_##name(void *lock)                                                      \
	{                                                                                       \
		if (thread_holds_output()) {                                                    \
			const int result = may_try(WRAPPED_##name, lock)                        \
						   ? ((int (*)(void *))NEXT_ADDRESS(try))(lock) \
						   : EBUSY;                                     \
                                                                                                \
			if (result != EBUSY)                                                    \
				return result;                                                  \
			event_waiting();                                                        \
		}                                                                               \
		return ((int (*)(void *))NEXT_ADDRESS(name))(lock);                             \
	}                                                                                       \
	WRAP(name, wrap_##name);

#define DEFINE_PAUSING(name, statement)                \
	static long wrap_##name(PARAMETERS)            \
	{                                              \
		long result;                           \
                                                       \
		if (!has_tls())                        \
			return CALL_NEXT(name);        \
		if (WRAPPED_##name == WRAPPED_unshare) \
			thread_unsharing(&self, a);    \
		if (!sockets_are_tracked())            \
			return CALL_NEXT(name);        \
		event_waiting();                       \
		flusher_pause();                       \
		statement;                             \
		result = CALL_NEXT(name);              \
		flusher_resume();                      \
		return result;                         \
	}                                              \
	WRAP(name, wrap_##name);

#define DEFINE_OPENING(name, statement)        \
	static long wrap_##name(PARAMETERS)    \
	{                                      \
		long result = CALL_NEXT(name); \
                                               \
		(statement);                   \
		return result;                 \
	}                                      \
	WRAP(name, wrap_##name);

/* Other flags can create the file, or make the kernel refuse before it looks. */
#define PLAIN_OPEN_FLAGS                                                                       \
	(O_ACCMODE | O_APPEND | O_CLOEXEC | O_DIRECTORY | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK | \
	 O_PATH | O_TRUNC)

/* Whether an open is known to fail. If not, the attempt is for paths_note(). */
static bool open_fails(struct attempt *attempt, long fd, long path, long flags)
{
	*attempt = (struct attempt){ { LOOKUP_OPEN, (int)fd, (int)flags, 0 },
				     .path = (const char *)path };
	if (!mode_must_look(MODE_PATHS) || ((int)flags & ~PLAIN_OPEN_FLAGS) ||
	    !paths_answer(attempt))
		return false;
	pthread_testcancel();
	return true;
}

#define DEFINE_OPEN(name, fd, path, flags)                 \
	static long wrap_##name(PARAMETERS)                \
	{                                                  \
		struct attempt attempt;                    \
		long result;                               \
                                                           \
		if (open_fails(&attempt, fd, path, flags)) \
			return with_errno(attempt.result); \
		result = CALL_NEXT(name);                  \
		if ((int)result < 0 && attempt.hash)       \
			paths_note(&attempt, -errno);      \
		opened(result);                            \
		return result;                             \
	}                                                  \
	WRAP(name, wrap_##name);

#define DEFINE_ZONE_USER(name) DEFINE_PASSING(name, zone_is_followed(), zone_hand_over(true))

#define DEFINE_OLD(name, current, old)                                   \
	DEFINE_PASSING(old_##name, LOAD(ready_modes), BEFORE_OLD_##name) \
	__asm__(".symver old_" #name ", " #name "@" #old);

FOR_EACH_FLUSHING(DEFINE_FLUSHING)
FOR_EACH_BLOCKING(DEFINE_FLUSHING)
FOR_EACH_LOCKING(DEFINE_LOCKING)
FOR_EACH_PRINTING(DEFINE_PRINTING)
FOR_EACH_ANNOUNCED(DEFINE_ANNOUNCED)
FOR_EACH_PAUSING(DEFINE_PAUSING)
FOR_EACH_OPEN(DEFINE_OPEN)
FOR_EACH_OPENING(DEFINE_OPENING)
FOR_EACH_ZONE_USER(DEFINE_ZONE_USER)
FOR_EACH_VERSIONED(DEFINE_OLD)
FOR_EACH_PASSING_ALIAS(WRAP_ALIAS)

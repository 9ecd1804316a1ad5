// SPDX-License-Identifier: MIT
/* getrandom() and getentropy(), by way of the kernel's generator in the vDSO. */
#include <pthread.h>
#include <sys/random.h>

#include "core/calls/buffers.h"
#include "core/calls/generator.h"
#include "core/connect/thread.h"
#include "core/report/counts.h"
#include "core/symbols/next.h"
#include "interpose.h"

/* Before glibc 2.34 it is in libpthread, without which there is nobody to cancel us. */
#pragma weak pthread_testcancel

#define LONGEST_ENTROPY 256

/* The kernel refuses these two together, and the vDSO would not. */
static ALWAYS_INLINE bool has_plain_flags(unsigned int flags)
{
	flags &= ~GRND_NONBLOCK;
	return !flags || flags == GRND_RANDOM || flags == GRND_INSECURE;
}

/* Over a page, the syscall is a small part of the cost, and buffer_is_sound() checks only two. */
static ALWAYS_INLINE bool draw(enum route route, enum call call, void *buffer, size_t size,
			       unsigned int flags)
{
	enum reason failure = REASON_NEW_BUFFER;

	if (!has_tls())
		return false;
	if (size - 1 < SMALLEST_PAGE && has_plain_flags(flags) && buffer_is_sound(buffer, size))
		failure = generator_fill(route, call, buffer, size, flags);
	count_call(call, failure);
	return !failure;
}

long answer_random(enum route route, void *buffer, size_t size, unsigned int flags)
{
	long result;

	if (draw(route, CALL_getrandom, buffer, size, flags))
		return (long)size;
	result = forward(route, CALL_getrandom, SYS_getrandom, (long)buffer, (long)size, flags);
	if (result > 0 && has_tls())
		buffer_was_written(buffer, result);
	return result;
}

static ssize_t wrap_getrandom(void *buffer, size_t size, unsigned int flags)
{
	if (has_tls() && pthread_testcancel)
		pthread_testcancel();
	return answer_random(BY_NAME, buffer, size, flags);
}
INTERPOSE(getrandom, wrap_getrandom);

static int wrap_getentropy(void *buffer, size_t size)
{
	int result;

	if (size <= LONGEST_ENTROPY && draw(BY_NAME, CALL_getentropy, buffer, size, 0))
		return 0;
	result = (int)next(CALL_getentropy)((long)buffer, (long)size, 0, 0, 0, 0, 0);
	if (!result && size && has_tls())
		buffer_was_written(buffer, size);
	return result;
}
INTERPOSE(getentropy, wrap_getentropy);

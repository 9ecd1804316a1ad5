// SPDX-License-Identifier: MIT
/* Guessing that a write is a header, which MSG_MORE can keep in the kernel until its body comes. */
#include <netinet/tcp.h>

#include "core/calls/clock.h"
#include "tcp.h"

/* A wrong guess costs a syscall, so it takes a run of right ones to guess again. */
#define CONFIDENT WARM_UP(4)
#define MOST_CONFIDENT 8

/* Beside a longer body the packet saved is nothing, and TCP runs slower without it. */
#define LONGEST_BODY (128 * 1024)

/* A header that waits longer has delayed its peer. A preempted thread looks the same. */
#define PATIENCE_WITHOUT_BODY MILLISECOND
#define PATIENCE_WITH_BODY (20 * MILLISECOND)
#define KERNELS_PATIENCE (200 * MILLISECOND)
#define PENALTY_FACTOR 100

THREAD_LOCAL int held_header;

static THREAD_LOCAL struct {
	int last_header, confidence;
	uint64_t held_since, not_before;
} guess;

static void learn(bool body_came)
{
	uint64_t now = held_header ? read_clock(CLOCK_MONOTONIC) : guess.held_since;
	uint64_t wait = now - guess.held_since;

	if (held_header)
		note_delay(wait < KERNELS_PATIENCE ? wait : KERNELS_PATIENCE);
	if (wait > (body_came ? PATIENCE_WITH_BODY : PATIENCE_WITHOUT_BODY))
		guess.not_before =
			now + PENALTY_FACTOR * (wait < KERNELS_PATIENCE ? wait : KERNELS_PATIENCE);
	if (body_came)
		guess.confidence += guess.confidence < MOST_CONFIDENT;
	else
		guess.confidence = guess.confidence > CONFIDENT ? guess.confidence - CONFIDENT : 0;
	guess.last_header = 0;
}

void coalesce_push(void)
{
	if (guess.last_header)
		learn(false);
	/* Taking the cork out pushes, whether or not it was in. A release has done so already. */
	if (held_header && (socket_state(held_header) & SOCKET_MANAGED))
		option_set(held_header, SOL_TCP, TCP_CORK, 0);
	held_header = 0;
}

bool coalesce_guess(int fd, size_t size, bool is_from_file)
{
	if (guess.last_header == fd && size <= LONGEST_BODY) {
		learn(true);
		return false;
	}
	if (held_header != fd)
		coalesce_push();
	else
		learn(false);
	guess.last_header = size <= LONGEST_QUEUED && !is_from_file ? fd : 0;
	if (!guess.last_header || guess.confidence < CONFIDENT || !mode_is_on(MODE_COALESCE))
		return false;
	if (guess.not_before && read_clock(CLOCK_MONOTONIC) >= guess.not_before)
		guess.not_before = 0;
	return !guess.not_before;
}

void coalesce_hold(int fd)
{
	guess.held_since = read_clock(CLOCK_MONOTONIC);
	held_header = fd;
}

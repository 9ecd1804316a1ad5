// SPDX-License-Identifier: MIT
/* The first C that a call meets. machine.h has the tokens. */
#include "raw/runtime.h"

void take_token(struct frame *frame);

void take_token(struct frame *frame)
{
	const uint64_t token = (uint64_t)frame->number >> TOKEN_SHIFT;

	if (likely(!token) || (token != TOKEN_PASSED && token != TOKEN_STARTED))
		return dispatch(frame, 0);
	frame->number = frame->call.number &= (1L << TOKEN_SHIFT) - 1;
	if (token == TOKEN_PASSED)
		return dispatch(frame, PASSED_TOKEN(frame->site));
	frame->resume = frame->site + SYSCALL_SIZE;
	task_started(frame);
}

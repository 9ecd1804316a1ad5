// SPDX-License-Identifier: MIT
/*
 * No unwinder can get through a stub or the runtime, and a libc cancels a thread only at addresses
 * that it knows. So before a handler runs, the context that it interrupted must be the program's.
 *
 * - On the way in, we go back to the lead, and start the call again after the handler.
 * - In the middle, or if the lead cannot run twice, we defer the signal until the way out.
 * - On the way out, we do to the context what entry.S was about to do.
 *
 * Where none of these is exact, the handler runs where it is.
 */
#include "interrupted.h"

/* With no resume, the call is still to be made, or the kernel has set it up to be restarted. */
static void hide_epilogue(const struct arrival *arrival, struct frame *frame)
{
	/* Only the frame has what the hook has changed, or has left for its after function. */
	const bool is_as_it_came = !is_changed(frame) && !frame->call.data;

	frame->self = NULL;
	if (frame->resume) {
		pop_frame(arrival->context, frame);
	} else if (!is_exec(frame->call.number) &&
		   (is_cancellation(arrival) || (is_as_it_came && can_restart(frame->site)))) {
		pop_frame(arrival->context, frame);
		restart(arrival->context, frame->site, is_as_it_came);
	}
}

/* This signal cannot be deferred: after sigsuspend() or the like, the mask to restore may block it.
 */
static void finish_for(const struct arrival *arrival, struct frame *frame, long result)
{
	frame->call.result = result;
	/* A second signal would find this one's frame, and not the one that holds the lock. */
	signal_safe_or(&arrival->frame->blocked, DEFERS_EVERY_SIGNAL);
	finish(frame);
	signal_safe_and(&arrival->frame->blocked, ~DEFERS_EVERY_SIGNAL);
	unblock_on_leaving(arrival->frame, frame->blocked);
	frame->blocked = 0;
}

static bool hide_way_out(const struct arrival *arrival, struct position position)
{
	struct frame *frame = position.stack;

	if (position.at == raw_called)
		finish_for(arrival, frame, position.result);
	else if (position.at == raw_unblocked)
		frame->blocked = 0;
	if (frame->blocked)
		return !defer_in_frame(arrival, frame);
	hide_epilogue(arrival, frame);
	return true;
}

static bool hide_elsewhere(const struct arrival *arrival, struct position position)
{
	const uint8_t *at = position.at;
	const struct stub *stub;

	if (is_within(at, own_code()) || is_within(at, hook_code) || is_within(at, vdso_code))
		return LOAD(is_sandboxed) ||
		       !defer_in_frame(arrival, frame_above((uintptr_t)position.stack));
	/* After a fault, the address may be unreadable. */
	stub = is_synchronous(arrival) ? NULL : stub_running_at(at);
	return !stub || hide_stub(arrival, stub);
}

bool hide_runtime(const struct arrival *arrival)
{
	const struct position position = position_of(arrival->context);
	const uint8_t *at = position.at;

	if (!is_within(at, (struct range){ raw_entry, raw_entry_end }))
		return hide_elsewhere(arrival, position);
	if (hide_last_step(arrival->context))
		return true;
	if (at < raw_framed)
		return hide_prologue(arrival);
	if (at >= raw_leaving && at <= raw_called)
		return hide_way_out(arrival, position);
	if (at < signal_entry)
		return !defer_in_frame(arrival, position.stack);
	/* The kernel has stacked this signal on another. */
	return at >= signal_ignore ||
	       !defer_signal(arrival, restart_signal_entry(arrival->context));
}

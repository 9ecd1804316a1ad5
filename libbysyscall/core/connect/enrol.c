// SPDX-License-Identifier: MIT
/*
 * The library's side of the call in layout.h. It holds no lock and no descriptor, and blocks no
 * signal: a handler may enrol, fork or jump away at any step.
 */
#include "enrol.h"

#include "connect.h"
#include "core/seccomp/seccomp.h"

#define TRIES 3

/* REASON_BUSY if a guard has changed, the hook was skipped, or the reply cell has been overwritten.
 */
static enum reason call_daemon(struct enrol_request *request, struct enrol_reply *reply)
{
	const long random_size = offsetof(struct enrol_request, password);
	struct guard guard;
	const enum reason obstacle = seccomp_check_enrolment(&guard);
	struct tagged_reply tagged;

	if (obstacle)
		return obstacle;
	request->password = LOAD(table->header.password);
	if (guarded_call(guard, SYS_getrandom, (long)request, random_size, GRND_INSECURE, 0, 0) !=
	    random_size)
		return REASON_BUSY;
	guarded_call(guard, SYS_wait4, ENROL_PID, 0, WNOHANG, 0, (long)request);
	tagged = table->header.replies[request->reply_cell % REPLY_CELLS];
	__asm__("" : "+m"(tagged)); /* or the compiler may read the reply cell again */
	if (tagged.tag != reply_tag(&tagged, request->key) || tagged.reply.result > ENROL_BUSY)
		return REASON_BUSY;
	*reply = tagged.reply;
	return (enum reason)reply->result;
}

/* Pairs with open_gate(). */
static void note_tracer(struct thread *thread, bool is_traced, uint64_t epoch)
{
	const uint64_t key = epoch + (uintptr_t)thread;

	/* In this order, so that a handler that jumps away leaves the count too high, if wrong. */
	if (is_traced)
		__atomic_add_fetch(&process.traced_threads, 1, __ATOMIC_SEQ_CST);
	if (__atomic_exchange_n(&thread->traced_key, is_traced ? key : 0, __ATOMIC_SEQ_CST) ==
		    key &&
	    LOAD(process.epoch) == epoch)
		__atomic_sub_fetch(&process.traced_threads, 1, __ATOMIC_SEQ_CST);
	if (is_traced)
		process_shut_gates();
}

/* In a child that a handler has forked meanwhile, @epoch makes all of this worthless. */
static NOINLINE enum reason take_slot(struct thread *thread, const struct enrol_reply *reply,
				      uint64_t epoch)
{
	const struct process_counters *counters = &table->processes;
	const struct thread enrolled = {
		.slot = table_slot(reply->slot),
		.thread_pointer = thread->thread_pointer,
		.parent_counter = &counters->exits[reply->parent_counter % EXIT_COUNTERS],
		.activity = &counters->activities[reply->activity % ACTIVITIES],
		.parent_exits = reply->parent_exits,
		.tid = reply->tid,
		.unchecked = reply->is_traced ? ID_NEEDS : 0,
		.found_a_wait = reply->found_a_wait,
	};

	if (!enrolled.slot)
		return REASON_FULL;
	note_tracer(thread, reply->is_traced, epoch);
	STORE(process.pid, epoch + reply->pid);
	STORE(thread->key, DRAFT);
	signal_fence();
	draft_copy(&thread->key, (void *)&thread->slot, (const void *)&enrolled.slot,
		   offsetof(struct thread, failure) - offsetof(struct thread, slot));
	arch_cmpxchg_local(&thread->key, DRAFT, epoch + reply->generation + (uintptr_t)thread);
	seccomp_offer_witness(reply, epoch);
	return REASON_NONE;
}

enum reason enrol_watching(struct thread *thread, int watched_fd, struct watch *watch)
{
	struct enrol_request request = {
		.epoch_address = (uintptr_t)&process.epoch,
		.thread_pointer = thread->thread_pointer ?: (uintptr_t)__builtin_thread_pointer(),
		.wanted = CORE_NEEDS | seccomp_wanted,
		.watched_fd = watched_fd,
		.is_tls_owner = !!thread->thread_pointer,
	};
	enum reason failure = connect_if_deferred();
	struct enrol_reply reply = { 0 };

	if (failure || !own_calls_begin())
		return failure ?: REASON_BUSY;
	request.epoch = process_epoch();
	failure = REASON_BUSY;
	/* Only while the daemon has not answered. */
	for (int i = 0; i < TRIES && failure == REASON_BUSY && !reply.result; i++)
		failure = call_daemon(&request, &reply);
	own_calls_end();
	if (watch)
		*watch = reply.watch;
	return failure ?: take_slot(thread, &reply, request.epoch);
}

enum reason enrol_for(unsigned int needs)
{
	const enum reason failure =
		thread_may(&self, 0, &process.epoch) ? REASON_NONE : enrol(&self);

	return failure ?: seccomp_may_refuse(needs) ? REASON_REFUSED : REASON_NONE;
}

/* SPDX-License-Identifier: MIT */
/* Reading ids from a thread's slot. */
#ifndef BYSYSCALL_IDENTITY_H
#define BYSYSCALL_IDENTITY_H

#include "symbols.h"
#include "thread.h"

#pragma GCC visibility push(hidden)

static ALWAYS_INLINE const stored_id *id_field(const struct slot *slot, enum call call)
{
	switch (call) {
	case CALL_getpid:
		return &slot->pid;
	case CALL_gettid:
		return &slot->tid;
	case CALL_getppid:
		return &slot->ppid;
	case CALL_geteuid:
		return &slot->uid.ids[ID_EFFECTIVE];
	case CALL_getegid:
		return &slot->gid.ids[ID_EFFECTIVE];
	case CALL_getuid:
		return &slot->uid.ids[ID_REAL];
	default:
		return &slot->gid.ids[ID_REAL];
	}
}

static ALWAYS_INLINE bool read_id(const struct thread *thread, enum call call, const uint64_t *gate,
				  __u32 *id)
{
	const struct slot *slot;
	uint64_t key = thread_begin(thread, &slot);
	stored_id stored;

	/* First, so that a signal handler's enrolment can only make the id newer. */
	if (call == CALL_getppid && table_load(thread->parent_counter) != thread->parent_exits)
		return false;
	signal_fence();
	stored = table_load(id_field(slot, call));
	*id = ID_LOAD(stored);
	return likely(stored != ID_UNKNOWN) && likely(read_valid(key, slot, gate));
}

typedef __u32 id_vector __attribute__((vector_size(sizeof(struct id_set)), aligned(4), may_alias));

static ALWAYS_INLINE bool read_ids(enum call call, const uint64_t *gate, __u32 ids[ID_ROLES])
{
	const struct slot *slot;
	uint64_t key = read_begin(&slot);
	id_vector set =
		*(const volatile id_vector *)(call == CALL_getresuid ? &slot->uid : &slot->gid);
	id_vector loaded = ID_LOAD(set);

	/* As in table_load(). */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	for (int role = 0; role < ID_ROLES; role++)
		ids[role] = loaded[role];
	return likely(set[ID_ROLES]) && likely(read_valid(key, slot, gate));
}

#pragma GCC visibility pop

#endif

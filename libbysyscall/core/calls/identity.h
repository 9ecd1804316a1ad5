/* SPDX-License-Identifier: MIT */
/* Reading ids from a thread's slot. */
#ifndef BYSYSCALL_IDENTITY_H
#define BYSYSCALL_IDENTITY_H

#include "core/connect/thread.h"
#include "core/symbols/symbols.h"

#pragma GCC visibility push(hidden)

static ALWAYS_INLINE const stored_id *locate_getpid(const struct slot *slot)
{
	return &slot->pid;
}

static ALWAYS_INLINE const stored_id *locate_gettid(const struct slot *slot)
{
	return &slot->tid;
}

static ALWAYS_INLINE const stored_id *locate_getppid(const struct thread *thread,
						     const struct slot *slot)
{
	return table_load(thread->parent_counter) == thread->parent_exits ? &slot->ppid : NULL;
}

static ALWAYS_INLINE const stored_id *locate_getuid(const struct slot *slot)
{
	return &slot->uid.ids[ID_REAL];
}

static ALWAYS_INLINE const stored_id *locate_geteuid(const struct slot *slot)
{
	return &slot->uid.ids[ID_EFFECTIVE];
}

static ALWAYS_INLINE const stored_id *locate_getgid(const struct slot *slot)
{
	return &slot->gid.ids[ID_REAL];
}

static ALWAYS_INLINE const stored_id *locate_getegid(const struct slot *slot)
{
	return &slot->gid.ids[ID_EFFECTIVE];
}

static ALWAYS_INLINE const struct id_set *locate_getresuid(const struct slot *slot)
{
	return &slot->uid;
}

static ALWAYS_INLINE const struct id_set *locate_getresgid(const struct slot *slot)
{
	return &slot->gid;
}

/* A row whose function is missing, or of another kind, does not build. */
#define LOCATE_FIELD(name) locate_##name(slot)
#define LOCATE_CHECKED_FIELD(name) locate_##name(thread, slot)
#define LOCATE_CASE(name, group, kind) \
	case CALL_##name:              \
		return LOCATE_##kind(name);

static ALWAYS_INLINE const stored_id *locate_id(const struct thread *thread,
						const struct slot *slot, enum call call)
{
	switch (call) {
		FOR_EACH_ID_CALL(LOCATE_CASE)
	default:
		return NULL;
	}
}

static ALWAYS_INLINE const struct id_set *locate_id_set(const struct slot *slot, enum call call)
{
	switch (call) {
		FOR_EACH_ID_SET_CALL(LOCATE_CASE)
	default:
		return &no_slot.uid; /* which is never known */
	}
}

static ALWAYS_INLINE bool read_id(const struct thread *thread, enum call call, const uint64_t *gate,
				  __u32 *id)
{
	const struct slot *slot;
	uint64_t key = thread_begin(thread, &slot);
	/* Any check comes first, so that a signal handler's enrolment can only make the id newer.
	 */
	const stored_id *field = locate_id(thread, slot, call);
	stored_id stored;

	if (!field)
		return false;
	signal_fence();
	stored = table_load(field);
	*id = ID_LOAD(stored);
	return likely(stored != ID_UNKNOWN) && likely(read_valid(key, slot, gate));
}

typedef __u32 id_vector __attribute__((vector_size(sizeof(struct id_set)), aligned(4), may_alias));

static ALWAYS_INLINE bool read_ids(const struct thread *thread, enum call call,
				   const uint64_t *gate, __u32 ids[ID_ROLES])
{
	const struct slot *slot;
	uint64_t key = thread_begin(thread, &slot);
	id_vector set = *(const volatile id_vector *)locate_id_set(slot, call);
	id_vector loaded = ID_LOAD(set);

	/* As in table_load(). */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	for (int role = 0; role < ID_ROLES; role++)
		ids[role] = loaded[role];
	return likely(set[ID_ROLES]) && likely(read_valid(key, slot, gate));
}

#pragma GCC visibility pop

#endif

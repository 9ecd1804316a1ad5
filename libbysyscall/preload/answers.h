/* SPDX-License-Identifier: MIT */
/* The fast paths of the identity calls, inlined into their own wrappers and into syscall(). */
#ifndef BYSYSCALL_PRELOAD_ANSWERS_H
#define BYSYSCALL_PRELOAD_ANSWERS_H

#include "core/calls/buffers.h"
#include "core/calls/identity.h"
#include "core/connect/process.h"

#pragma GCC visibility push(hidden)

long id_slowly(enum route route, enum call call, long number);
long ids_slowly(__u32 *real, __u32 *effective, __u32 *saved, enum route route, enum call call,
		long number);

static ALWAYS_INLINE long answer_id(enum route route, enum call call, long number)
{
	const uint64_t *gate = gate_of(route, call);
	__u32 id;

	return may_answer(gate) && read_id(&self, call, gate, &id) ? id
								   : id_slowly(route, call, number);
}

static ALWAYS_INLINE long answer_ids(enum route route, enum call call, long number, __u32 *real,
				     __u32 *effective, __u32 *saved)
{
	const uint64_t *gate = gate_of(route, call);
	uintptr_t distance =
		stack_distance(real) | stack_distance(effective) | stack_distance(saved);
	__u32 ids[ID_ROLES];

	if (!likely(distance < NEARBY_STACK) || !may_answer(gate) ||
	    !read_ids(&self, call, gate, ids))
		return ids_slowly(real, effective, saved, route, call, number);
	*real = ids[ID_REAL];
	*effective = ids[ID_EFFECTIVE];
	*saved = ids[ID_SAVED];
	return 0;
}

#pragma GCC visibility pop

#endif

// SPDX-License-Identifier: MIT
/* getpid() and its kind. */
#include "answers.h"
#include "core/connect/enrol.h"
#include "core/report/counts.h"
#include "core/symbols/next.h"
#include "interpose.h"

static bool id_reader(struct thread *thread, enum call call, void *id)
{
	return read_id(thread, call, &process.epoch, id);
}

static bool ids_reader(struct thread *thread, enum call call, void *ids)
{
	return read_ids(thread, call, &process.epoch, ids);
}

long id_slowly(enum route route, enum call call, long number)
{
	enum reason failure;
	long result;
	__u32 id = 0;

	if (!has_tls())
		return forward(route, call, number, 0, 0, 0);
	failure = read_or_enrol(&self, route, call, id_reader, &id);
	count_call(call, failure);
	if (!failure)
		return id;
	result = forward(route, call, number, 0, 0, 0);
	if (failure == REASON_TRACED)
		note_tracers_answer(&self, call, (__u32)result == id);
	return result;
}

long ids_slowly(__u32 *real, __u32 *effective, __u32 *saved, enum route route, enum call call,
		long number)
{
	__u32 *const buffers[ID_ROLES] = { real, effective, saved };
	__u32 ids[ID_ROLES] = { 0 };
	bool sound = true, agrees = true;
	enum reason failure;
	long result;

	if (!has_tls())
		return (int)forward(route, call, number, (long)real, (long)effective, (long)saved);
	for (int role = 0; role < ID_ROLES; role++)
		sound &= buffer_is_sound(buffers[role], sizeof(__u32));
	failure = sound ? read_or_enrol(&self, route, call, ids_reader, ids) : REASON_NEW_BUFFER;
	count_call(call, failure);
	if (!failure) {
		for (int role = 0; role < ID_ROLES; role++)
			*buffers[role] = ids[role];
		return 0;
	}

	result = (int)forward(route, call, number, (long)real, (long)effective, (long)saved);
	for (int role = 0; role < ID_ROLES && !result; role++) {
		agrees &= failure == REASON_TRACED && *buffers[role] == ids[role];
		if (!sound)
			buffer_was_written(buffers[role], sizeof(__u32));
	}
	if (failure == REASON_TRACED)
		note_tracers_answer(&self, call, agrees && !result);
	return result;
}

#define WRAP_ID(name, group, kind)                                  \
	static long wrap_##name(void)                               \
	{                                                           \
		return answer_id(BY_NAME, CALL_##name, SYS_##name); \
	}                                                           \
	INTERPOSE(name, wrap_##name);

#define WRAP_ID_SET(name, group, kind)                                                       \
	static long wrap_##name(__u32 *real, __u32 *effective, __u32 *saved)                 \
	{                                                                                    \
		return answer_ids(BY_NAME, CALL_##name, SYS_##name, real, effective, saved); \
	}                                                                                    \
	INTERPOSE(name, wrap_##name);

FOR_EACH_ID_CALL(WRAP_ID)
FOR_EACH_ID_SET_CALL(WRAP_ID_SET)

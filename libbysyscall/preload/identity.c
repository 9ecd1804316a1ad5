// SPDX-License-Identifier: MIT
/* getpid() and its kind. */
#include "answers.h"
#include "core/counts.h"
#include "core/enrol.h"
#include "core/next.h"
#include "interpose.h"

static bool id_reader(enum call call, const uint64_t *gate, void *id)
{
	return read_id(&self, call, gate, id);
}

static bool ids_reader(enum call call, const uint64_t *gate, void *ids)
{
	return read_ids(&self, call, gate, ids);
}

long id_slowly(enum route route, enum call call, long number)
{
	__u32 id;

	if (read_slowly(route, call, id_reader, &id))
		return id;
	return forward(route, call, number, 0, 0, 0);
}

long ids_slowly(__u32 *real, __u32 *effective, __u32 *saved, enum route route, enum call call,
		long number)
{
	__u32 *const buffers[ID_ROLES] = { real, effective, saved };
	__u32 ids[ID_ROLES];
	bool sound = true;
	long result;

	for (int role = 0; role < ID_ROLES; role++)
		sound &= buffer_is_sound(buffers[role], sizeof(__u32));
	if (sound && read_slowly(route, call, ids_reader, ids)) {
		for (int role = 0; role < ID_ROLES; role++)
			*buffers[role] = ids[role];
		return 0;
	}

	result = (int)forward(route, call, number, (long)real, (long)effective, (long)saved);
	if (!sound)
		count_call(call, REASON_NEW_BUFFER);
	for (int role = 0; role < ID_ROLES && !sound && !result; role++)
		buffer_was_written(buffers[role], sizeof(__u32));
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

// SPDX-License-Identifier: MIT
/* The definitions that the I/O library's wrappers hide. */
#include <string.h>
#include <time.h>

#include "core/connect/connect.h"
#include "core/symbols/dynsym.h"
#include "io.h"

#define NAME(name, ...) #name,
#define TRY_NAME(name, try) #try,
#define CURRENT_VERSION(name, current, old) [WRAPPED_##name] = #current,
#define OLD_VERSION(name, current, old) [WRAPPED_old_##name] = #old,

static const char *const names[WRAPPED_COUNT] = { FOR_EACH_WRAPPED(NAME) FOR_EACH_VERSIONED(NAME)
							  FOR_EACH_LOCKING(TRY_NAME) };
static const char *const versions[WRAPPED_COUNT] = { FOR_EACH_VERSIONED(CURRENT_VERSION)
							     FOR_EACH_VERSIONED(OLD_VERSION) };

void *io_next[WRAPPED_COUNT];

static void *look_up(enum wrapped which)
{
	void *found = versions[which] ? next_definition(names[which], versions[which]) : NULL;

	return found ?: next_definition(names[which], NULL);
}

/* musl 1.2.4 has no open64() and the like. Its loader binds a program to open() instead. */
static void *look_up_without_64(const char *name)
{
	size_t length = strlen(name) - strlen("64");
	char plain[32];

	if (length >= sizeof(plain) || strcmp(name + length, "64") != 0)
		return NULL;
	memcpy(plain, name, length);
	plain[length] = 0;
	return next_definition(plain, NULL);
}

static void *look_up_for_good(enum wrapped which)
{
	void *found = look_up(which) ?: look_up_without_64(names[which]);

	return found ?: syscall_stand_in(which);
}

static int lock_memory_by_name(int flags)
{
	return lock_memory(BY_NAME, flags);
}

static bool all_were_sought;

void io_resolve_all(void)
{
	next_definitions(names, versions, io_next, WRAPPED_COUNT);
	for (enum wrapped which = 0; which < WRAPPED_COUNT; which++)
		STORE(io_next[which], io_next[which] ?: look_up_for_good(which));
	STORE(io_next[WRAPPED_mlockall], lock_memory_by_name);
	STORE(all_were_sought, true);
}

/* All at once, so that no first call of another has to wait for the loader's lock. */
static void keep_what_stays_loaded(void)
{
	for (enum wrapped which = 0; which < WRAPPED_COUNT; which++) {
		void *found = LOAD(io_next[which]) ? NULL : look_up(which);

		if (found && next_stays_loaded(found))
			STORE(io_next[which], found);
	}
}

/*
 * What was missing at the start may come with dlopen(). Before glibc 2.34, that is how a plugin's
 * sem_wait() reaches the libpthread that came with it. The search takes the loader's lock, so only
 * what dlclose() could take away again is sought at each call.
 */
void *io_resolve(enum wrapped which)
{
	int saved_errno = errno;
	void *lasting = LOAD(all_were_sought) ? NULL : look_up_for_good(which);
	void *found = lasting ?: look_up(which);

	if (lasting)
		STORE(io_next[which], lasting);
	else if (found && next_stays_loaded(found))
		keep_what_stays_loaded();
	errno = saved_errno;
	return found ?: interim_stand_in(which, names[which]);
}

#define ROW(name, ...) WRAPPED_##name,

static const char *without_underscores(const char *name)
{
	while (*name == '_')
		name++;
	return name;
}

bool io_name_reaches_sockets(const char *name)
{
	static const enum wrapped rows[] = { FOR_EACH_SOCKET_CALL(ROW)
						     FOR_EACH_ANNOUNCED_SOCKET(ROW) };

	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++)
		if (is_same_name(without_underscores(name), without_underscores(names[rows[i]])))
			return true;
	return is_same_name(name, "syscall");
}

bool io_lookups_reach_libc(void)
{
	static const enum wrapped rows[] = { FOR_EACH_LOOKUP(ROW) FOR_EACH_FOLDER_LOOKUP(ROW)
						     FOR_EACH_ZONE_LOOKUP(ROW) FOR_EACH_OPEN(ROW) };

	for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++)
		if (io_next[rows[i]] && !next_is_libcs(io_next[rows[i]]))
			return false;
	/* The wrappers call these. A program's own might call the wrappers in turn. */
	return next_is_libcs(timegm) && next_is_libcs(localtime_r) && next_is_libcs(asctime);
}

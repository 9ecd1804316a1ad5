// SPDX-License-Identifier: MIT
/* The I/O library's constructor, and its statistics. */
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io.h"

#define DEFAULT_MAP_LIMIT (4UL << 30)

#define SERVED_NAME(name) #name,
#define NOTICED_NAME(name, statement) #name,
static const char *const names[WRAPPED_COUNT] = { FOR_EACH_SERVED(SERVED_NAME)
							  FOR_EACH_NOTICED(NOTICED_NAME) };

unsigned int io_modes;
size_t map_limit = DEFAULT_MAP_LIMIT;
void *io_next[WRAPPED_COUNT];
uint64_t tallies[TALLY_COUNT];
const char *excuses[TALLY_COUNT];

static const char *mistake;

/* Before glibc 2.36, dlsym(RTLD_NEXT) finds the oldest version of these, which behaves otherwise.
 */
static const char *const versions[WRAPPED_COUNT] = {
	[WRAPPED_pthread_cond_wait] = "GLIBC_2.3.2",
	[WRAPPED_pthread_cond_timedwait] = "GLIBC_2.3.2",
	[WRAPPED_posix_spawn] = "GLIBC_2.15",
	[WRAPPED_posix_spawnp] = "GLIBC_2.15",
	[WRAPPED_quick_exit] = "GLIBC_2.24",
};

void *io_resolve(enum wrapped which)
{
	int saved_errno = errno;
	void *found = versions[which] ? dlvsym(RTLD_NEXT, names[which], versions[which]) : NULL;

	found = found ?: dlsym(RTLD_NEXT, names[which]);
	if (!found)
		dlerror(); /* the host must not find our failure there */
	errno = saved_errno;
	STORE(io_next[which], found);
	return found;
}

/* Such as "512M", "2 GiB" or "1.5g". What cannot be read allows nothing. */
static size_t parse_size(const char *text)
{
	static const char units[] = "kmgt";
	char *end;
	double size = strtod(text, &end);
	const char *unit;

	end += strspn(end, GROUP_SEPARATORS);
	unit = *end ? strchr(units, tolower(*end)) : NULL;
	if (unit)
		size *= (double)(1024UL << 10 * (unit - units));
	end += !!unit;
	if (size >= 0 && size < 0x1p60 && !end[strspn(end, "iIbB" GROUP_SEPARATORS)])
		return (size_t)size;
	mistake = "BYSYSCALL_MAP_LIMIT is not a size such as 512M";
	return 0;
}

__attribute__((constructor)) static void setup_io(void)
{
	const char *list = secure_getenv("BYSYSCALL_IO"),
		   *limit = secure_getenv("BYSYSCALL_MAP_LIMIT");
	int saved_errno = errno;
	unsigned int modes = 0;

	/* Now, because dlsym() is not async-signal-safe and the wrappers must be. */
	for (enum wrapped which = 0; which < WRAPPED_COUNT; which++)
		io_resolve(which);
	if (list && names_parse(mode_names, list, &modes))
		mistake = "BYSYSCALL_IO names an unknown mode; see libbysyscall(7)";
	if (limit && *limit)
		map_limit = parse_size(limit);
	if (modes & ~MODE_READ)
		modes = sockets_start() ? modes | MODE_TRACK_SOCKETS : modes & MODE_READ;
	__atomic_store_n(&io_modes, modes, __ATOMIC_RELEASE);
	if (modes & MODE_UDP)
		inherit_after_exec();
	errno = saved_errno;
}

__attribute__((destructor)) static void report_io(void)
{
	static const char *const labels[TALLY_COUNT] = { "pread",	  "separate header",
							 "cork",	  "socket write",
							 "socket read",	  "datagram read",
							 "datagram write" };

	if (!options.stats)
		return;
	stats_print("I/O", 0, mistake);
	for (enum tally which = 0; which < TALLY_COUNT; which++)
		stats_print(labels[which], LOAD(tallies[which]), LOAD(excuses[which]));
}

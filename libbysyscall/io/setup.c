// SPDX-License-Identifier: MIT
/* The I/O library's constructor and destructor. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/stats.h"
#include "events.h"

static const char *mistake;

/* Such as "512M", "2 GiB" or "1.5g". What cannot be read allows nothing. */
static size_t parse_size(const char *text)
{
	static const char units[] = "kmgt";
	char *end;
	double size = strtod(text, &end);
	const char *unit;

	end += strspn(end, NAME_SEPARATORS);
	unit = *end ? strchr(units, tolower(*end)) : NULL;
	if (unit)
		size *= (double)(1024UL << 10 * (unit - units));
	end += !!unit;
	if (size >= 0 && size < 0x1p60 && !end[strspn(end, "iIbB" NAME_SEPARATORS)])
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
	io_resolve_all();
	if (list && names_parse(mode_names, list, &modes))
		mistake = "BYSYSCALL_IO names an unknown mode; see libbysyscall(7)";
	if (limit && *limit)
		map_limit = parse_size(limit);
	if (modes && !gnu_get_libc_version)
		mistake = "the I/O modes need glibc";
	else if (modes && !pthread_key_create)
		mistake = "the I/O modes need libpthread; add libpthread.so.0 to LD_PRELOAD";
	else if ((modes & SOCKET_MODES) && !sockets_start())
		mistake = reason_text(REASON_NO_RESOURCES);
	else
		__atomic_or_fetch(&io_modes, modes, __ATOMIC_RELEASE);
	errno = saved_errno;
}

/* Other destructors may write after this one, so nothing is held back from here on. */
__attribute__((destructor)) static void finish_io(void)
{
	if (options.stats) {
		stats_print("I/O", 0, mistake);
		modes_report();
	}
	event_exiting();
}

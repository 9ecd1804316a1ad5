// SPDX-License-Identifier: MIT
/* The I/O library's constructor and destructor. */
#include <stdlib.h>
#include <string.h>

#include "core/symbols/libc.h"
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
	unit = *end ? strchr(units, *end | ('a' - 'A')) : NULL;
	if (unit)
		size *= (double)(1024UL << 10 * (unit - units));
	end += !!unit;
	if (size >= 0 && size < 0x1p60 && !end[strspn(end, "iIbB" NAME_SEPARATORS)])
		return (size_t)size;
	mistake = "BYSYSCALL_MAP_LIMIT is not a size such as 512M";
	return 0;
}

static unsigned int wanted_modes(void)
{
	const char *list = libc_secure_getenv("BYSYSCALL_IO");
	unsigned int modes = 0;

	if (list && names_parse(mode_names, list, &modes))
		mistake = "BYSYSCALL_IO names an unknown mode; see libbysyscall(7)";
	return modes;
}

/* `udp` looks for the program's own io_uring. With no mode, the program may batch by hand. */
unsigned int io_needs(void)
{
	const unsigned int modes = wanted_modes();

	return NEED_BUFFERS | (modes ? modes_needs(modes) | (modes & MODE_UDP ? NEED_RING : 0)
				     : NEED_SOCKETS | NEED_RING);
}

__attribute__((constructor)) static void setup_io(void)
{
	const char *limit = libc_secure_getenv("BYSYSCALL_MAP_LIMIT");
	const unsigned int modes = modes_permitted(wanted_modes());
	int saved_errno = errno;

	/* Now, because the search is not async-signal-safe and the wrappers must be. */
	io_resolve_all();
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
	if (mode_is_on(MODE_PATHS) && !io_lookups_reach_libc())
		modes_stand_aside(MODE_PATHS, reason_text(REASON_INTERPOSED));
	monitor.mistakes[MISTAKE_MODES] = mistake;
	modes_publish();
	errno = saved_errno;
}

/* Other destructors may write after this one, so nothing is held back from here on. */
__attribute__((destructor)) static void finish_io(void)
{
	event_exiting();
}

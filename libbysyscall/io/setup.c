// SPDX-License-Identifier: MIT
/* The I/O library's constructor and destructor. */
#include "events.h"

/* `udp` looks for the program's own io_uring. With no mode, the program may batch by
 * hand. */
unsigned int io_needs(void)
{
	const unsigned int modes = options.modes;

	return NEED_BUFFERS | (modes ? modes_needs(modes) | (modes & MODE_UDP ? NEED_RING : 0)
				     : NEED_SOCKETS | NEED_RING);
}

__attribute__((constructor)) static void setup_io(void)
{
	const char *mistake = monitor.mistakes[MISTAKE_MODES];
	const unsigned int modes = modes_permitted(options.modes);
	int saved_errno = errno;

	/* Now, because the search is not async-signal-safe and the wrappers must be. */
	io_resolve_all();
	if (modes && !gnu_get_libc_version)
		mistake = "the I/O modes need glibc";
	else if (modes && !pthread_key_create)
		mistake = "the I/O modes need libpthread; add libpthread.so.0 to LD_PRELOAD";
	else if (((modes & MODE_LOCAL) && !local_prepare()) ||
		 ((modes & SOCKET_MODES) && !sockets_start(true)))
		mistake = reason_text(REASON_NO_RESOURCES);
	else
		__atomic_or_fetch(&io_modes, modes, __ATOMIC_RELEASE);
	if (mode_is_on(SOCKET_MODES))
		signals_start();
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

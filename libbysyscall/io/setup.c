// SPDX-License-Identifier: MIT
/* The I/O library's constructor and destructor. */
#include <sys/auxv.h>

#include "core/symbols/libc.h"
#include "events.h"

/* A promise about the program's filters covers only the modes that were named with it. */
static unsigned int modes_to_prepare(void)
{
	return options.allow_seccomp ? monitor.switches.lasting.modes : ALL_MODES;
}

unsigned int io_needs(void)
{
	return NEED_BUFFERS | modes_needs_to_start(modes_to_prepare());
}

__attribute__((constructor)) static void setup_io(void)
{
	const unsigned int modes = modes_permitted(modes_to_prepare());
	const char *obstacle = NULL;
	int saved_errno = errno;

	/* Anybody can leave a bequest for a setuid program. */
	if (libc_getauxval(AT_SECURE))
		monitor.switches.lasting.modes = 0;
	/* Now, because the search is not async-signal-safe and the wrappers must be. */
	io_resolve_all();
	if (modes && !gnu_get_libc_version)
		obstacle = "the I/O modes need glibc";
	else if (modes && !pthread_key_create)
		obstacle = "the I/O modes need libpthread; add libpthread.so.0 to LD_PRELOAD";
	else if (((modes & MODE_LOCAL) && !local_prepare()) ||
		 ((modes & SOCKET_MODES) && !sockets_start(true)))
		obstacle = reason_text(REASON_NO_RESOURCES);
	else
		__atomic_or_fetch(&ready_modes, modes, __ATOMIC_RELEASE);
	if (mode_is_ready(SOCKET_MODES))
		signals_start();
	if (mode_is_ready(MODE_PATHS) && !io_lookups_reach_libc())
		modes_stand_aside(MODE_PATHS, reason_text(REASON_INTERPOSED));
	if (obstacle && (modes & monitor.switches.lasting.modes))
		monitor.mistakes[MISTAKE_MODES] = obstacle;
	if (obstacle)
		modes_explain(modes & ~monitor.switches.lasting.modes, obstacle);
	modes_publish();
	errno = saved_errno;
}

/* Other destructors may write after this one, so nothing is held back from here on. */
__attribute__((destructor)) static void finish_io(void)
{
	event_exiting();
}

// SPDX-License-Identifier: MIT
/*
 * Two processes that peeked at one stream would both see its bytes. So a socket that was open at a
 * fork is managed again only when every child has been reaped, and none has handed its descriptors
 * on. Children say that they have through a page that they share with their parent.
 */
#include <sys/mman.h>
#include <sys/wait.h>

#include "socket.h"

static bool *has_handed_on;
static long parent; /* the process that made the page */
static bool has_lost_track;

void children_handing_on(void)
{
	if (LOAD(has_handed_on) &&
	    (seccomp_refused(NEED_SOCKETS) || LOAD(parent) != sys(SYS_getpid)))
		STORE(*has_handed_on, true);
}

void children_forking(void)
{
	long own_id = sys(SYS_getpid), page;

	if (LOAD(parent) == own_id)
		return;
	/* Our parent has now been told all that it needs to know, so its page can be ours no more.
	 */
	children_handing_on();
	page = LOAD(has_handed_on)
		       ? sys(SYS_mmap, LOAD(has_handed_on), sizeof(bool), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0)
		       : sys(SYS_mmap, NULL, sizeof(bool), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* Two threads that fork for the first time at once may give their children two pages. */
	if (sys_failed(page) || __atomic_exchange_n(&parent, own_id, __ATOMIC_SEQ_CST) == own_id)
		STORE(has_lost_track, true);
	else
		STORE(has_handed_on, (bool *)page);
}

bool children_may_hold_sockets(void)
{
	/* The children first: once they are gone, the page is final. */
	return sys(SYS_waitid, P_ALL, 0, NULL, WEXITED | WNOHANG | WNOWAIT | __WALL, NULL) !=
		       -ECHILD ||
	       LOAD(has_lost_track) || !LOAD(has_handed_on) || LOAD(*has_handed_on);
}

// SPDX-License-Identifier: MIT
/*
 * Two processes that peeked at one stream would both see its bytes. So a socket that was open at a
 * fork is managed again only when every child has been reaped, and none has handed its descriptors
 * on. Children say that they have through a page that they share with their parent.
 *
 * There too a parent lists the sockets that it has left to one child, as a server does that forks
 * for each connection.
 */
#include <sys/mman.h>
#include <sys/wait.h>

#include "socket.h"

#define BEQUESTS 2047

static struct family {
	bool has_handed_on;
	uint64_t bequests[BEQUESTS]; /* cookies. A collision loses the older. */
} * family;

static long hander; /* the last process here to hand descriptors on */
static long parent; /* the process that made the page */
static bool has_lost_track;

void children_handing_on(void)
{
	if (!LOAD(family))
		return;
	STORE(hander, seccomp_refused(NEED_SOCKETS) ? 0 : sys(SYS_getpid));
	if (LOAD(hander) != LOAD(parent))
		STORE(family->has_handed_on, true);
}

void children_forking(void)
{
	long own_id = sys(SYS_getpid), page;

	for (int fd = 0; mode_is_ready(MODE_LOCAL) && fd < sockets_limit(); fd++)
		if (socket_state(fd) & SOCKET_FORKED)
			socket_release(fd, SOCKET_FORKED_AGAIN);
	if (LOAD(parent) == own_id)
		return;
	/* Our parent has now been told all that it needs to know, so its page can be ours no more.
	 */
	children_handing_on();
	page = LOAD(family) ? sys(SYS_mmap, LOAD(family), sizeof(*family), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0)
			    : sys(SYS_mmap, NULL, sizeof(*family), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	/* Two threads that fork for the first time at once may give their children two pages. */
	if (sys_failed(page) || __atomic_exchange_n(&parent, own_id, __ATOMIC_SEQ_CST) == own_id)
		STORE(has_lost_track, true);
	else
		STORE(family, (struct family *)page);
}

bool children_may_hold_sockets(void)
{
	/* The children first: once they are gone, the page is final. */
	return sys(SYS_waitid, P_ALL, 0, NULL, WEXITED | WNOHANG | WNOWAIT | __WALL, NULL) !=
		       -ECHILD ||
	       LOAD(has_lost_track) || !LOAD(family) || LOAD(family->has_handed_on);
}

void children_closing(int fd)
{
	const unsigned int wanted = SOCKET_OWN | SOCKET_STREAM | SOCKET_FORKED;
	const unsigned int unwanted = SOCKET_FORKED_AGAIN | SOCKET_SHARED | SOCKET_PLAIN;

	if ((socket_state(fd) & (wanted | unwanted)) == wanted && mode_is_ready(MODE_LOCAL) &&
	    LOAD(family) && !LOAD(has_lost_track)) {
		const uint64_t cookie = socket_cookie(fd);

		STORE(family->bequests[cookie % BEQUESTS], cookie);
	}
}

/* A child that has forked has handed its descriptors on, too. */
bool children_inherit_alone(int fd)
{
	const uint64_t cookie = socket_cookie(fd);

	return LOAD(family) && LOAD(hander) != sys(SYS_getpid) && cookie &&
	       LOAD(family->bequests[cookie % BEQUESTS]) == cookie;
}

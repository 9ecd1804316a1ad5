// SPDX-License-Identifier: MIT
/* Who waits for each descriptor, and through which epoll. */
#include "sockets.h"

#define BUCKET_BITS 16

struct registration registrations[MOST_SOCKETS];

/* From a hash of a registration's data to its descriptor. A collision costs a peek. */
static uint16_t descriptors[1 << BUCKET_BITS];

static uint16_t *bucket_of(uint64_t data)
{
	return &descriptors[data * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
}

struct interest *interest_of(int fd, int epoll)
{
	struct registration *known = &registrations[fd];

	if (known->first.epoll == epoll + 1)
		return &known->first;
	return known->latest.epoll == epoll + 1 ? &known->latest : NULL;
}

int registered_descriptor(int epoll, uint64_t data)
{
	int fd = *bucket_of(data);
	const struct interest *interest = &registrations[fd].first;

	return interest->epoll == epoll + 1 && interest->event.data.u64 == data ? fd : -1;
}

static void forget_interest(int fd, int epoll)
{
	struct interest *interest = interest_of(fd, epoll);

	if (interest)
		interest->epoll = 0;
}

static int wrap_epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
	int result = NEXT(epoll_ctl)(epoll, operation, fd, event);
	struct registration *known;
	struct interest *interest;

	if (result || !(LOAD(io_modes) & MODE_TRACK_SOCKETS) || (unsigned int)fd >= MOST_SOCKETS)
		return result;
	known = &registrations[fd];
	interest = interest_of(fd, epoll) ?: known->first.epoll ? &known->latest : &known->first;
	if (epoll >= MOST_SOCKETS || interest != &known->first)
		known->is_tangled = true;
	if (operation == EPOLL_CTL_DEL) {
		forget_interest(fd, epoll);
	} else if (epoll < MOST_SOCKETS) {
		*interest = (struct interest){ epoll + 1, *event, true };
		registrations[epoll].is_epoll = true;
		*bucket_of(event->data.u64) = fd;
		sockets_raise_limit(fd > epoll ? fd : epoll);
	}
	return 0;
}
WRAP(epoll_ctl, wrap_epoll_ctl);

void registration_closing(unsigned int fd)
{
	struct registration *known = &registrations[fd];

	for (unsigned int member = 0; known->is_epoll && member < sockets_limit(); member++)
		forget_interest((int)member, (int)fd);
	if (known->inbox)
		inbox_close(known->inbox);
	/* A needless store would cost a page. */
	if (known->inbox || known->first.epoll || known->waiter || known->is_tangled ||
	    known->is_epoll)
		*known = (struct registration){ 0 };
}

void note_waiter(int fd)
{
	struct registration *known = (unsigned int)fd < MOST_SOCKETS ? &registrations[fd] : NULL;
	const void *none = NULL;

	if (!known || LOAD(known->waiter) == MARKER || LOAD(known->is_tangled))
		return;
	if (!__atomic_compare_exchange_n(&known->waiter, &none, MARKER, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST))
		__atomic_store_n(&known->is_tangled, true, __ATOMIC_SEQ_CST);
	/* A refill that has not seen us is in its inbox by the time that we look there. */
	if (inboxes_limit())
		loops_synchronise();
}

static bool is_ours_alone(const struct registration *known)
{
	return LOAD(known->waiter) == MARKER && !LOAD(known->is_tangled);
}

/* The kernel would not wake another thread, or an outer epoll, for what we have read ahead. */
bool are_waits_seen(int fd)
{
	int epoll = LOAD(registrations[fd].first.epoll) - 1;

	return is_ours_alone(&registrations[fd]) &&
	       (epoll < 0 ||
		(is_ours_alone(&registrations[epoll]) && !registrations[epoll].first.epoll));
}

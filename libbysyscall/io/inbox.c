// SPDX-License-Identifier: MIT
/* Filling an inbox, and answering reads from it as the kernel would have. */
#include "inbox.h"

#include <string.h>
#include <sys/mman.h>

/* Kept across fork, for the bequests' sake. */
static struct inbox inboxes[MOST_INBOXES];
static unsigned int limit;

static long map_arrivals(void *address)
{
	return sys(SYS_mmap, address, sizeof(struct arrivals), PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

int inboxes_limit(void)
{
	return (int)__atomic_load_n(&limit, __ATOMIC_SEQ_CST);
}

static struct inbox *claim_inbox(int fd, int first, int end)
{
	for (int index = first; index < end; index++) {
		int unused = 0;

		if (!LOAD(inboxes[index].fd) &&
		    __atomic_compare_exchange_n(&inboxes[index].fd, &unused, fd + 1, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			raise_limit(&limit, index + 1);
			return &inboxes[index];
		}
	}
	return NULL;
}

struct inbox *inbox_open(int fd, bool is_for_bequest)
{
	struct inbox *inbox = is_for_bequest ? claim_inbox(fd, MOST_READ_AHEAD, MOST_INBOXES)
					     : claim_inbox(fd, 0, MOST_READ_AHEAD);
	long address;

	if (!inbox)
		return NULL;
	address = (long)inbox->arrivals ?: map_arrivals(NULL);
	if (sys_failed(address)) {
		STORE(inbox->fd, 0);
		return NULL;
	}
	STORE(inbox->arrivals, (struct arrivals *)address);
	__atomic_store_n(&registrations[fd].inbox, inbox, __ATOMIC_SEQ_CST);
	return inbox;
}

void inbox_close(struct inbox *inbox)
{
	STORE(inbox->segment, 0);
	/* What others may be reading must never be refilled. The next user maps afresh. */
	if (inbox->may_be_shared &&
	    (!may_use_new_syscalls() || sys_failed(map_arrivals(inbox->arrivals))))
		STORE(inbox->arrivals, NULL);
	inbox->may_be_shared = false;
	__atomic_store_n(&inbox->fd, 0, __ATOMIC_RELEASE);
}

/* A fork that we did not hear of copies a private inbox, but wipes has_read_ahead. */
bool inbox_holds_something(const struct inbox *inbox)
{
	const struct arrivals *arrivals = inbox ? LOAD(inbox->arrivals) : NULL;
	int fd = arrivals ? LOAD(inbox->fd) - 1 : -1;

	return fd >= 0 && (LOAD(inbox->segment) || LOAD(shared->sockets[fd].has_read_ahead)) &&
	       LOAD(arrivals->next) < LOAD(arrivals->count);
}

static struct inbox *inbox_of(int fd)
{
	struct inbox *inbox =
		(unsigned int)fd < MOST_SOCKETS ? LOAD(registrations[fd].inbox) : NULL;

	return inbox_holds_something(inbox) ? inbox : NULL;
}

int inbox_waiting(int index)
{
	return inbox_holds_something(&inboxes[index]) ? LOAD(inboxes[index].fd) - 1 : -1;
}

bool inbox_next_size(int fd, int *size)
{
	const struct inbox *inbox = size ? inbox_of(fd) : NULL;

	if (inbox)
		*size = (int)inbox->arrivals
				->messages[LOAD(inbox->arrivals->next) % DATAGRAMS_AT_ONCE]
				.msg_len;
	return inbox;
}

long inbox_refill(struct inbox *inbox)
{
	struct arrivals *arrivals = inbox->arrivals;
	long count;

	STORE(arrivals->count, 0);
	STORE(arrivals->next, 0);
	STORE(shared->sockets[inbox->fd - 1].has_read_ahead, true);
	for (int i = 0; i < DATAGRAMS_AT_ONCE; i++) {
		arrivals->parts[i] = (struct iovec){ arrivals->bytes[i], LARGEST_DATAGRAM };
		arrivals->messages[i].msg_hdr =
			(struct msghdr){ .msg_name = &arrivals->names[i],
					 .msg_namelen = sizeof(arrivals->names[i]),
					 .msg_iov = &arrivals->parts[i],
					 .msg_iovlen = 1,
					 .msg_control = arrivals->controls[i],
					 .msg_controllen = CONTROL_SIZE };
	}
	count = sys(SYS_recvmmsg, inbox->fd - 1, arrivals->messages, DATAGRAMS_AT_ONCE,
		    MSG_DONTWAIT | MSG_TRUNC, NULL);
	STORE(arrivals->count, count > 0 ? count : 0);
	return count;
}

/* As the kernel does, it cuts the last one short if it must. */
static void copy_control(struct msghdr *to, struct msghdr *from)
{
	size_t room = to->msg_control ? to->msg_controllen : 0, used = 0;

	for (struct cmsghdr *item = CMSG_FIRSTHDR(from); item; item = CMSG_NXTHDR(from, item)) {
		size_t length = item->cmsg_len < room - used ? item->cmsg_len : room - used;

		if (length < item->cmsg_len)
			to->msg_flags |= MSG_CTRUNC;
		if (length < sizeof(*item))
			break;
		((struct cmsghdr *)memcpy((char *)to->msg_control + used, item, length))->cmsg_len =
			length;
		used += CMSG_ALIGN(length) < room - used ? CMSG_ALIGN(length) : room - used;
	}
	to->msg_controllen = used;
}

static ssize_t deliver(struct arrivals *arrivals, unsigned int index, struct msghdr *message,
		       int flags)
{
	struct msghdr stored = arrivals->messages[index].msg_hdr;
	size_t size = stored_size(arrivals, index);
	size_t copied = scatter(message, arrivals->bytes[index], size);

	if (message->msg_name) {
		memcpy(message->msg_name, &arrivals->names[index],
		       stored.msg_namelen < message->msg_namelen ? stored.msg_namelen
								 : message->msg_namelen);
		message->msg_namelen = stored.msg_namelen;
	}
	message->msg_flags = stored.msg_flags | (copied < size ? MSG_TRUNC : 0);
	stored.msg_control = arrivals->controls[index];
	copy_control(message, &stored);
	return (ssize_t)(flags & MSG_TRUNC ? arrivals->messages[index].msg_len : copied);
}

/* The processes that share a bequest share no lock. Nothing else in it changes. */
static bool claim_next(struct inbox *inbox, bool is_peek, unsigned int *index)
{
	struct arrivals *arrivals = inbox->arrivals;

	*index = LOAD(arrivals->next);
	do {
		if (*index >= LOAD(arrivals->count))
			return false;
	} while (!is_peek && !__atomic_compare_exchange_n(&arrivals->next, index, *index + 1, true,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	if (inbox->segment && !is_peek && *index + 1 == arrivals->count)
		bequest_spent(inbox);
	return true;
}

/* Whatever has become of the socket, what was read ahead comes first. */
bool inbox_take(int fd, struct msghdr *message, int flags, ssize_t *result)
{
	struct inbox *inbox = inbox_of(fd);
	struct loop *loop;
	bool locked, is_taken;
	unsigned int index;

	if (!inbox || (flags & (MSG_ERRQUEUE | MSG_OOB)) || message_size(message) == SIZE_MAX)
		return false;
	loop = shared->sockets[fd].loop;
	locked = loop && loop_lock(loop);
	is_taken = claim_next(inbox, flags & MSG_PEEK, &index);
	if (is_taken) {
		*result = deliver(inbox->arrivals, index, message, flags);
		tally(TALLY_DATAGRAMS_IN, 1);
	}
	loop_unlock(loop, locked);
	return is_taken;
}

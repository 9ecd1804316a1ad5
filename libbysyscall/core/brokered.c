// SPDX-License-Identifier: MIT
#include "brokered.h"

#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>

#include "seccomp.h"
#include "table.h"

/* A broker that systemd has to start first usually answers in a third of this. */
#define PATIENCE_NANOSECONDS 25000000
#define FIRST_BACKOFF (1U << 10)
#define LONGEST_BACKOFF (1U << 24)

/* Of the whole process, so that its threads do not each wait for the same broker. */
static enum reason last_failure;
static unsigned int backoff;

enum reason brokered_begin(long *fd, struct inquiry *inquiry)
{
	const enum reason failure = LOAD(last_failure);
	long result;

	if (failure && self.failure != failure)
		return failure;
	if (seccomp_refused(NEED_INQUIRY | NEED_TABLE | NEED_BROKER))
		return failure ?: REASON_NO_MEANS;
	*fd = open_as_the_loader_does(INQUIRY_PIN);
	if (*fd < 0)
		return pin_failure(*fd);
	*inquiry =
		inquiry_about(ANSWER_NEEDS | NEED_TABLE | NEED_BROKER | NEED_SLEEP | NEED_REPORT);
	result = inquire(*fd, inquiry);
	if (!result)
		seccomp_note_reply(inquiry);
	if (!result && !seccomp_refused(NEED_TABLE | NEED_BROKER))
		return REASON_NONE;
	sys(SYS_close, *fd);
	return result < 0 ? pin_failure(result) : (enum reason)result ?: REASON_NO_MEANS;
}

enum reason brokered_enrol(long fd, struct inquiry *inquiry)
{
	long result;

	inquiry->enrols = true;
	result = inquire(fd, inquiry);
	sys(SYS_close, fd);
	return result < 0 ? pin_failure(result) : (enum reason)result;
}

/*
 * Without a table the process cannot learn of a later filter, which might kill it for asking again.
 * Only a container takes that risk, since it may well have started before the broker.
 */
void brokered_note_failure(enum reason failure)
{
	const bool may_pass = failure == REASON_BUSY || failure == REASON_SLOW_BROKER ||
			      failure == REASON_SHARED_TLS || failure == REASON_NO_RESOURCES;

	if (may_pass || !seccomp_is_vetted() || !seccomp_may_open(PUBLIC_FILTERED))
		return;
	STORE(last_failure, failure);
	seccomp_note_refusals(NEED_INQUIRY);
}

static enum reason receive_table(long socket, __u64 instance, long *fd)
{
	struct grant grant = { .instance = 0 };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ &grant, sizeof(grant) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	const struct cmsghdr *rights = (const void *)control;
	int table;

	sys(SYS_ppoll, &((struct pollfd){ (int)socket, POLLIN, 0 }), 1,
	    &(struct timespec){ .tv_nsec = PATIENCE_NANOSECONDS });
	if (sys(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC) <= 0)
		return REASON_SLOW_BROKER;
	/* A security module drops a descriptor just as a full table does. */
	if (rights->cmsg_len != CMSG_LEN(sizeof(table)) || rights->cmsg_type != SCM_RIGHTS)
		return REASON_NO_GRANT;
	memcpy(&table, CMSG_DATA(rights), sizeof(table));
	*fd = table;
	if (grant.instance == instance)
		return REASON_NONE;
	sys(SYS_close, table);
	return REASON_SLOW_BROKER;
}

static enum reason ask_broker(__u64 instance, long *fd)
{
	static const struct sockaddr_un address = { AF_UNIX, BROKER_SOCKET };
	const long socket = sys(SYS_socket, AF_UNIX, BROKER_SOCKET_TYPE);
	enum reason failure;
	long error;

	if (socket < 0)
		return pin_failure(socket);
	error = sys(SYS_connect, socket, &address, sizeof(address));
	if (!error)
		failure = receive_table(socket, instance, fd);
	else if (error == -EAGAIN)
		failure = REASON_SLOW_BROKER;
	else
		failure = error == -EACCES || error == -EPERM ? REASON_NO_GRANT : REASON_NO_BROKER;
	sys(SYS_close, socket);
	return failure;
}

enum reason broker_fetch_table(__u64 instance, long *fd)
{
	const enum reason failure = ask_broker(instance, fd);
	const unsigned int last = LOAD(backoff);

	STORE(last_failure, is_brokers_fault(failure) ? failure : REASON_NONE);
	if (failure != REASON_SLOW_BROKER)
		STORE(backoff, 0);
	else if (last < LONGEST_BACKOFF)
		STORE(backoff, last ? 4 * last : FIRST_BACKOFF);
	return failure;
}

unsigned int broker_backoff(void)
{
	return LOAD(backoff);
}

// SPDX-License-Identifier: MIT
#include "brokered.h"

#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <time.h>

#include "mark.h"
#include "seccomp.h"
#include "table.h"

#define PATIENCE_NANOSECONDS 25000000
/* Enough for systemd to start a broker, since a hardened service has no second chance. */
#define FIRST_PATIENCE_NANOSECONDS 200000000
/* About as long as a broker takes that is running. To sleep would add half as much again. */
#define EAGER_TRIES 128
#define BUSY_TRIES 3
#define FIRST_BACKOFF (1U << 10)
#define LONGEST_BACKOFF (1U << 24)

/* Of the whole process, so that its threads do not each wait for the same broker. */
static enum reason last_failure;
static unsigned int backoff;

static bool sees_no_daemon, may_retry;

enum reason brokered_begin(struct open_inquiry *inquiry)
{
	const enum reason failure = LOAD(last_failure);

	if (failure && self.failure != failure)
		return failure;
	if (inquiry->fd < 0 && !seccomp_refused(NEED_INQUIRY | NEED_TABLE | NEED_BROKER)) {
		long result;

		inquiry->content = inquiry_about(BROKERED_NEEDS);
		result = inquiry_open(inquiry);
		if (result)
			return result < 0 ? pin_failure(result) : (enum reason)result;
		seccomp_note_reply(&inquiry->content);
	}
	return seccomp_refused(NEED_INQUIRY | NEED_TABLE | NEED_BROKER) ? REASON_NO_MEANS
									: REASON_NONE;
}

/* A container's table may be changing hands, which takes a moment. */
enum reason brokered_enrol(struct open_inquiry *inquiry, const struct enrolment *request)
{
	struct inquiry *content = &inquiry->content;
	long result;
	int tries = 0;

	content->enrols = true;
	do {
		content->call = *request;
		content->call.instance = mark_instance();
		result = inquire(inquiry->fd, content);
	} while (result == ENROL_BUSY && !content->call.instance && ++tries < BUSY_TRIES);
	return result < 0 ? pin_failure(result) : (enum reason)result;
}

/*
 * Without a mark, the process cannot learn of a later filter, which might kill it for asking again.
 * A container may well start before the broker, so it does ask, but only as seldom as any process
 * that sees no daemon.
 */
void brokered_note_failure(enum reason failure)
{
	/* On the host, the second pin is there only while the first is. */
	if (failure != REASON_SECCOMP && !LOAD(sees_no_daemon) &&
	    (failure == REASON_NO_DAEMON || (!can_open(PUBLIC_FILTERED) && can_open(INQUIRY_PIN))))
		STORE(sees_no_daemon, true);
	seccomp_set_lockout(failure);
	STORE(may_retry, LOAD(sees_no_daemon) && failure != REASON_SECCOMP);
}

void brokered_allow_retry(void)
{
	if (LOAD(may_retry) && self.failure == seccomp_lockout() &&
	    __atomic_exchange_n(&may_retry, false, __ATOMIC_ACQUIRE))
		seccomp_set_lockout(REASON_NONE);
}

static long receive_patiently(long socket, struct msghdr *message)
{
	const bool is_first = !mark_instance() && !LOAD(backoff);
	struct timespec patience = { 0,
				     is_first ? FIRST_PATIENCE_NANOSECONDS : PATIENCE_NANOSECONDS };
	const size_t control_room = message->msg_controllen;
	long length = -EAGAIN;

	for (int tries = 0; length == -EAGAIN && tries < EAGER_TRIES; tries++)
		length = sys(SYS_recvmsg, socket, message, MSG_CMSG_CLOEXEC);
	/* If the broker sends and hangs up during a try, the kernel reports only the end. */
	if (length > 0)
		return length;
	sys(SYS_ppoll, &((struct pollfd){ (int)socket, POLLIN, 0 }), 1, &patience);
	message->msg_controllen = control_room;
	return sys(SYS_recvmsg, socket, message, MSG_CMSG_CLOEXEC);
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

	if (receive_patiently(socket, &message) <= 0)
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

void broker_dial(struct broker_call *call)
{
	static const struct sockaddr_un address = { AF_UNIX, BROKER_SOCKET };
	long error;

	if (call->socket >= 0 || call->failure)
		return;
	call->socket = sys(SYS_socket, AF_UNIX, BROKER_SOCKET_TYPE);
	if (call->socket < 0) {
		call->failure = pin_failure(call->socket);
		return;
	}
	error = sys(SYS_connect, call->socket, &address, sizeof(address));
	if (error == -EAGAIN)
		call->failure = REASON_SLOW_BROKER;
	else if (error == -EACCES || error == -EPERM)
		call->failure = REASON_NO_GRANT;
	else if (error)
		call->failure = REASON_NO_BROKER;
}

void broker_hang_up(const struct broker_call *call)
{
	if (call->socket >= 0)
		sys(SYS_close, call->socket);
}

enum reason broker_fetch_table(struct broker_call *call, __u64 instance, long *fd)
{
	const unsigned int last = LOAD(backoff);
	enum reason failure;

	broker_dial(call);
	failure = call->failure ?: receive_table(call->socket, instance, fd);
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

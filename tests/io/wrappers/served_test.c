// SPDX-License-Identifier: MIT
/* Each call that has a wrapper of its own is served, or tells the modes what it does. */
#include "wrappers.h"

#include <sys/ioctl.h>
#include <sys/sendfile.h>

#include "read.h"

ssize_t __pread_chk(int from, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __pread64_chk(int from, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __read_chk(int from, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int from, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int from, void *buffer, size_t size, size_t room, int flags,
		       struct sockaddr *name, socklen_t *name_size);
int __poll_chk(struct pollfd *list, nfds_t count, int timeout, size_t room);
int __ppoll_chk(struct pollfd *list, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room);

#define OFFSET 1234

static char byte;
static struct iovec one_byte = { &byte, 1 };
static struct mmsghdr message = { .msg_hdr = { .msg_iov = &one_byte, .msg_iovlen = 1 } };

static bool call_is_copied(wrapper_call *call)
{
	const struct spy_cell *cell = spy_on(call);

	return !spy_count(cell, SYS_pread64) && !spy_count(cell, SYS_preadv);
}

static void is_a_copy(wrapper_call *call)
{
	char expected = 0;
	int attempts = 0;

	start_hot();
	while (!call_is_copied(call))
		CHECK(++attempts < ATTEMPTS && warms_up());
	CHECK(sys(SYS_pread64, fd, &expected, 1, OFFSET) == 1 && byte == expected);
}

__typeof__(sigaction) __sigaction;
__typeof__(signal) bsd_signal;

static bool finds_programs_handler(__typeof__(sigaction) *function)
{
	struct sigaction old;

	return !function(SIGSEGV, &(struct sigaction){ .sa_handler = SIG_DFL }, &old) &&
	       old.sa_handler == programs_handler;
}

READ_WRAPPER(pread, is_a_copy, wrapper(fd, &byte, 1, OFFSET) == 1)
READ_WRAPPER(pread64, is_a_copy, wrapper(fd, &byte, 1, OFFSET) == 1)
READ_WRAPPER(__pread_chk, is_a_copy, wrapper(fd, &byte, 1, OFFSET, 1) == 1)
READ_WRAPPER(__pread64_chk, is_a_copy, wrapper(fd, &byte, 1, OFFSET, 1) == 1)
READ_WRAPPER(preadv, is_a_copy, wrapper(fd, &one_byte, 1, OFFSET) == 1)
READ_WRAPPER(preadv64, is_a_copy, wrapper(fd, &one_byte, 1, OFFSET) == 1)
READ_WRAPPER(sigaction, hides_our_handler, finds_programs_handler(wrapper))
READ_WRAPPER(__sigaction, hides_our_handler, finds_programs_handler(wrapper))
READ_WRAPPER(signal, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)
READ_WRAPPER(bsd_signal, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)
READ_WRAPPER(ssignal, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)
READ_WRAPPER(sysv_signal, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)
READ_WRAPPER(__sysv_signal, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)

static bool call_is_served(wrapper_call *call)
{
	static const int transfers[] = { SYS_write,   SYS_writev,   SYS_sendto,
					 SYS_sendmsg, SYS_sendfile, SYS_read,
					 SYS_readv,   SYS_recvfrom, SYS_recvmsg };
	const struct spy_cell *cell = spy_on(call);

	for (size_t i = 0; i < ARRAY_SIZE(transfers); i++)
		if (spy_count(cell, transfers[i]))
			return false;
	return true;
}

static bool joins_the_queue(wrapper_call *call)
{
	byte = 'x';
	start_queued();
	if (!call_is_served(call))
		return false;
	expect_at_peer(LAST, "ax");
	return true;
}

WRAPPER(write, joins_the_queue, wrapper(SUBJECT, &byte, 1) == 1)
WRAPPER(writev, joins_the_queue, wrapper(SUBJECT, &one_byte, 1) == 1)
WRAPPER(send, joins_the_queue, wrapper(SUBJECT, &byte, 1, 0) == 1)
WRAPPER(sendto, joins_the_queue, wrapper(SUBJECT, &byte, 1, 0, NULL, 0) == 1)
WRAPPER(sendmsg, joins_the_queue, wrapper(SUBJECT, &message.msg_hdr, 0) == 1)
WRAPPER(sendfile, joins_the_queue, wrapper(SUBJECT, file, &(off_t){ 0 }, 1) == 1)
WRAPPER(sendfile64, joins_the_queue, wrapper(SUBJECT, file, &(off_t){ 0 }, 1) == 1)
WRAPPER(sendmmsg, releases_its_socket_for_good, wrapper(SUBJECT, &message, 1, 0) == 1)
/* The program has had the request, so the kernel must have it no more. */
WRAPPER(preadv2, releases_its_socket_for_good,
	wrapper(SUBJECT, &one_byte, 1, -1, 0) == -1 && errno == EAGAIN)
WRAPPER(preadv64v2, releases_its_socket_for_good,
	wrapper(SUBJECT, &one_byte, 1, -1, 0) == -1 && errno == EAGAIN)

/* Leaves a new request on each socket, and nothing queued. The turn is still a busy one. */
static void start_with_requests(void)
{
	start_queued();
	usleep(0);
	make_all_readable();
}

static bool is_read_ahead(wrapper_call *call)
{
	start_with_requests();
	waiter_wait(&waiter);
	if (!call_is_served(call))
		return false;
	CHECK_EQ(byte, 'q');
	return true;
}

WRAPPER(read, is_read_ahead, wrapper(SUBJECT, &byte, 1) == 1)
WRAPPER(readv, is_read_ahead, wrapper(SUBJECT, &one_byte, 1) == 1)
WRAPPER(recv, is_read_ahead, wrapper(SUBJECT, &byte, 1, 0) == 1)
WRAPPER(recvfrom, is_read_ahead, wrapper(SUBJECT, &byte, 1, 0, NULL, NULL) == 1)
WRAPPER(recvmsg, is_read_ahead, wrapper(SUBJECT, &message.msg_hdr, 0) == 1)
WRAPPER(__read_chk, is_read_ahead, wrapper(SUBJECT, &byte, 1, 1) == 1)
WRAPPER(__recv_chk, is_read_ahead, wrapper(SUBJECT, &byte, 1, 1, 0) == 1)
WRAPPER(__recvfrom_chk, is_read_ahead, wrapper(SUBJECT, &byte, 1, 1, 0, NULL, NULL) == 1)
WRAPPER(recvmmsg, releases_its_socket_for_good,
	wrapper(SUBJECT, &message, 1, 0, NULL) == -1 && errno == EAGAIN)

#define COPY 100

WRAPPER(socket, forgets_the_old_socket, wrapper(AF_INET, SOCK_STREAM, 0) == SUBJECT)
WRAPPER(accept, flushes, wrapper(listener, NULL, NULL) >= 0)
WRAPPER(accept4, flushes, wrapper(listener, NULL, NULL, 0) >= 0)
WRAPPER_AS(accept_again, accept, "accept", forgets_the_old_socket,
	   wrapper(listener, NULL, NULL) == SUBJECT)
WRAPPER(dup, releases_its_socket_for_good, wrapper(SUBJECT) >= 0)
WRAPPER(dup2, releases_its_socket_for_good, wrapper(SUBJECT, COPY) == COPY)
WRAPPER(dup3, releases_its_socket_for_good, wrapper(SUBJECT, COPY, O_CLOEXEC) == COPY)
WRAPPER_AS(dup2_over, dup2, "dup2", releases_its_socket, wrapper(file, SUBJECT) == SUBJECT)
WRAPPER_AS(dup3_over, dup3, "dup3", releases_its_socket, wrapper(file, SUBJECT, 0) == SUBJECT)
WRAPPER(fcntl, releases_its_socket_for_good, wrapper(SUBJECT, F_DUPFD, COPY) == COPY)
WRAPPER(fcntl64, releases_its_socket_for_a_while, !wrapper(SUBJECT, F_SETFL, O_NONBLOCK))
WRAPPER(ioctl, releases_its_socket_for_a_while, !wrapper(SUBJECT, FIONBIO, &(int){ 1 }))
WRAPPER(setsockopt, releases_its_socket_for_a_while,
	!wrapper(SUBJECT, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)))
WRAPPER(getsockopt, flushes,
	!wrapper(SUBJECT, SOL_SOCKET, SO_ERROR, &(int){ 0 }, &(socklen_t){ sizeof(int) }))

static bool read_subject(va_list list)
{
	(void)list;
	return read(SUBJECT, &byte, 1) == 1;
}

/* It is how the library knows which socket an event is about. */
static bool names_the_socket_to_read_ahead(wrapper_call *call)
{
	start_with_requests();
	spy_on(call);
	CHECK_EQ(epoll_wait(waiter.epoll, (struct epoll_event[CONNECTIONS]){ 0 }, CONNECTIONS, 0),
		 CONNECTIONS);
	return call_is_served(read_subject);
}

WRAPPER(epoll_ctl, names_the_socket_to_read_ahead,
	!wrapper(waiter.epoll, EPOLL_CTL_MOD, SUBJECT,
		 &(struct epoll_event){ EPOLLIN, { .u64 = COPY } }))

/* One submission before the wait, and one after it. */
static bool flushes_and_reads_ahead(wrapper_call *call)
{
	start_with_requests();
	for (int i = 0; i < CONNECTIONS; i++)
		if (!write_is_queued(fds[i]))
			return false;
	/* One checks the sockets, one sends, and one reads ahead. Before Linux 6.7 the first is no
	 * ring's. */
	const struct spy_cell *cell = spy_on(call);

	return spy_count(cell, SYS_io_uring_enter) + !!spy_count(cell, SYS_getsockopt) == 3 &&
	       call_is_served(read_subject);
}

static struct epoll_event events[CONNECTIONS];

static fd_set *all_sockets(void)
{
	static fd_set set;

	for (int i = 0; i < CONNECTIONS; i++)
		FD_SET(fds[i], &set);
	return &set;
}

#define WAIT_WRAPPER(name, ...) \
	WRAPPER_AS(name, name, #name, flushes_and_reads_ahead, wrapper(__VA_ARGS__) == CONNECTIONS)

WAIT_WRAPPER(epoll_wait, waiter.epoll, events, CONNECTIONS, 0)
WAIT_WRAPPER(epoll_pwait, waiter.epoll, events, CONNECTIONS, 0, NULL)
WAIT_WRAPPER(epoll_pwait2, waiter.epoll, events, CONNECTIONS, &no_time, NULL)
WAIT_WRAPPER(poll, waiter.fds, CONNECTIONS, 0)
WAIT_WRAPPER(ppoll, waiter.fds, CONNECTIONS, &no_time, NULL)
WAIT_WRAPPER(__poll_chk, waiter.fds, CONNECTIONS, 0, sizeof(waiter.fds))
WAIT_WRAPPER(__ppoll_chk, waiter.fds, CONNECTIONS, &no_time, NULL, sizeof(waiter.fds))
WAIT_WRAPPER(select, FD_SETSIZE, all_sockets(), NULL, NULL, &(struct timeval){ 0 })
WAIT_WRAPPER(pselect, FD_SETSIZE, all_sockets(), NULL, NULL, &no_time, NULL)

FOR_EACH_SERVED(HAS_TEST)

/* Each of these tables has a file of tests. A new table does not build until it has one too. */
#define LETTER(...) "x"
/* clang-format off */
#define TESTED_ROWS \
	FOR_EACH_SERVED(LETTER) FOR_EACH_FLUSHING(LETTER) FOR_EACH_BLOCKING(LETTER) \
	FOR_EACH_LOCKING(LETTER) FOR_EACH_PRINTING(LETTER) \
	FOR_EACH_ANNOUNCED(LETTER) FOR_EACH_PAUSING(LETTER) FOR_EACH_OPENING(LETTER) \
	FOR_EACH_OPEN(LETTER) FOR_EACH_LOOKUP(LETTER) FOR_EACH_FOLDER_LOOKUP(LETTER) \
	FOR_EACH_ZONE_LOOKUP(LETTER) FOR_EACH_ZONE_USER(LETTER)
/* clang-format on */
typedef char letter_for_each_row[sizeof(FOR_EACH_WRAPPED(LETTER))];
_Static_assert(sizeof(TESTED_ROWS) == sizeof(letter_for_each_row), "a table has no tests");

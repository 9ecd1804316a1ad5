// SPDX-License-Identifier: MIT
/* One end of the connections. The names in comments are the differences that modes.md allows. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair.h"

#define OURS 0
#define TWIN 1
#define CHAT_ROUNDS 150
#define LAST_DESCRIPTOR 100
#define ALL_EVENTS (POLLIN | POLLOUT | POLLRDHUP | POLLPRI)

/* Makes the call through libc on our socket, and inline on its twin. */
#define CALL(name, number, ...) \
	(which == OURS ? result_of(name(__VA_ARGS__)) : sys(SYS_##number, __VA_ARGS__))

static int side, sockets[CONNECTIONS][2], sets[2], outer_sets[2], file, conduit[2];
static uint32_t registered[CONNECTIONS];
static uint64_t input_at_last_edge[CONNECTIONS];
static volatile sig_atomic_t broken_pipes;
static char *bytes; /* a forked child shares them */

static struct step step;
static struct half *own, *peer;

__attribute__((format(printf, 2, 3))) static _Noreturn void fail(enum verdict verdict,
								 const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!board->verdict)
		/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized) */
		vsnprintf(board->complaint, sizeof(board->complaint), format, arguments);
	va_end(arguments);
	board->verdict = board->verdict ?: verdict;
	_exit(EXIT_FAILURE);
}

static long result_of(long result)
{
	return result < 0 ? -errno : result;
}

static int fd_of(int which)
{
	return sockets[step.connection][which];
}

static bool is_unix(void)
{
	return board->addresses[OURS].sin6_family == AF_UNIX;
}

/* in-flight: the errors that follow a kill may come later, or be others. */
static bool peer_was_killed(void)
{
	return board->is_killed[!side];
}

static void expect_same(const char *what, long ours, long twins)
{
	if (ours != twins)
		fail(DIFFERENT, "%s: %ld (%#lx), but natively %ld (%#lx)", what, ours, ours, twins,
		     twins);
}

static char byte_at(uint64_t position)
{
	return (char)(((position + step.connection) * 0x9e3779b97f4a7c15) >> 56);
}

static void fill(int which, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = byte_at(own->sent[which] + i);
}

static void check_bytes(int which, long size)
{
	for (long i = 0; i < size; i++)
		if (bytes[i] != byte_at(own->received[which] + i))
			fail(WRONG, "byte %lu is wrong", own->received[which] + i);
}

static int ask(int fd, int request)
{
	int answer = 0;

	sys(SYS_ioctl, fd, request, &answer);
	return answer;
}

static bool is_connected(int fd)
{
	struct tcp_info info = { .tcpi_state = TCP_CLOSE };

	sys(SYS_getsockopt, fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info.tcpi_state != TCP_CLOSE;
}

/* The congestion window may hold a write until a delayed acknowledgement. */
static void await_sent(int fd)
{
	for (int i = 0; i < 500 && ask(fd, SIOCOUTQNSD) && is_connected(fd); i++)
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
}

static long send_usually(int which, int fd, size_t size)
{
	struct iovec parts[2] = { { bytes, size / 3 }, { bytes + size / 3, size - size / 3 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	off_t offset = 0;

	switch (step.variant % 5) {
	case 0:
		return CALL(write, write, fd, bytes, size);
	case 1:
		return CALL(writev, writev, fd, parts, 2);
	case 2:
		return CALL(sendmsg, sendmsg, fd, &message, MSG_NOSIGNAL);
	case 3:
		/* The socket keeps the file's pages, so they must be new ones. */
		sys(SYS_ftruncate, file, 0);
		sys(SYS_pwrite64, file, bytes, size, 0);
		return CALL(sendfile, sendfile, fd, file, &offset, size);
	default:
		return CALL(sendto, sendto, fd, bytes, size, MSG_DONTWAIT, NULL, 0);
	}
}

static long send_oddly(int which, int fd, size_t size)
{
	struct mmsghdr message = { { .msg_iov = &(struct iovec){ bytes, size }, .msg_iovlen = 1 },
				   0 };
	long result;

	switch (step.variant % 4) {
	case 0:
		return which == OURS ? result_of(syscall(SYS_write, fd, bytes, size))
				     : sys(SYS_write, fd, bytes, size);
	case 1:
		result = CALL(sendmmsg, sendmmsg, fd, &message, 1, 0);
		return result < 0 ? result : message.msg_len;
	case 2:
		return CALL(write, write, fd, bytes - getpagesize(), size);
	default:
		return CALL(sendto, sendto, fd, bytes, size, MSG_EOR, NULL, 0);
	}
}

static void send_both(long (*send_one)(int which, int fd, size_t size))
{
	long results[2], signals[2];

	if (own->sent[TWIN] - peer->received[TWIN] + step.size > MOST_UNREAD)
		return;
	for (int which = 0; which < 2; which++) {
		broken_pipes = 0;
		fill(which, step.size);
		results[which] = send_one(which, fd_of(which), step.size);
		signals[which] = broken_pipes;
		own->sent[which] += results[which] > 0 ? results[which] : 0;
		await_sent(fd_of(which));
	}
	if (peer_was_killed())
		return;
	expect_same("the result", results[OURS], results[TWIN]);
	expect_same("SIGPIPE", signals[OURS], signals[TWIN]);
}

static void step_send(void)
{
	send_both(send_usually);
}

static void step_send_oddly(void)
{
	send_both(send_oddly);
}

static long receive_usually(int which, int fd, size_t size)
{
	struct iovec parts[2] = { { bytes, size / 3 }, { bytes + size / 3, size - size / 3 } };
	struct sockaddr_in6 name;
	/* To ask a Unix socket for a name ends its link. */
	struct msghdr message = { is_unix() ? NULL : &name, is_unix() ? 0 : sizeof(name), parts, 2,
				  .msg_flags = -1 };
	long result;

	switch (step.variant % 4) {
	case 0:
		return CALL(read, read, fd, bytes, size);
	case 1:
		return CALL(readv, readv, fd, parts, 2);
	case 2:
		result = CALL(recvmsg, recvmsg, fd, &message, 0);
		if (result > 0 && (message.msg_flags || message.msg_namelen))
			fail(WRONG, "recvmsg() left its flags or its name");
		return result;
	default:
		return CALL(recvfrom, recvfrom, fd, bytes, size, MSG_DONTWAIT, NULL, NULL);
	}
}

static void *read_in_thread(void *size)
{
	return (void *)result_of(read(fd_of(OURS), bytes, (size_t)size));
}

/* Inline, so that only the kernel can give the bytes. */
static long read_in_child(int fd, size_t size)
{
	long *result = (long *)(bytes + MOST_UNREAD);
	const pid_t child = fork();

	if (!child) {
		*result = sys(SYS_read, fd, bytes, size);
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, NULL, 0);
	return *result;
}

static long receive_oddly(int which, int fd, size_t size)
{
	pthread_t thread;
	void *returned;
	long result;

	switch (which == TWIN && step.variant % 8 > 3 ? -1 : (int)(step.variant % 8)) {
	case 0:
		result = CALL(recvfrom, recvfrom, fd, bytes, size, MSG_PEEK, NULL, NULL);
		check_bytes(which, result);
		return result > 0 ? CALL(read, read, fd, bytes, result) : result;
	case 1:
		return CALL(recvfrom, recvfrom, fd, bytes, size, MSG_WAITALL, NULL, NULL);
	case 2:
		result = CALL(splice, splice, fd, NULL, conduit[1], NULL, size > 8, 0);
		return result > 0 ? sys(SYS_read, conduit[0], bytes, result) : result;
	case 3:
		return CALL(read, read, fd, bytes - getpagesize(), size);
	case 4:
		return result_of(syscall(SYS_read, fd, bytes, size));
	case 5:
		fd = dup(fd);
		result = result_of(read(fd, bytes, size));
		close(fd);
		return result;
	case 6:
		return read_in_child(fd, size);
	case 7:
		pthread_create(&thread, NULL, read_in_thread, (void *)size);
		pthread_join(thread, &returned);
		return (long)returned;
	default:
		return sys(SYS_read, fd, bytes, size);
	}
}

static bool is_end(long result)
{
	return !result || result == -ECONNRESET || result == -EPIPE || result == -ENOTCONN;
}

static void receive_both(long (*receive_one)(int which, int fd, size_t size))
{
	const bool kernel_has_none = !ask(fd_of(OURS), SIOCINQ);
	const size_t size = step.size ?: step.variant >> 10 & 15;
	long results[2];

	for (int which = 0; which < 2; which++) {
		memset(bytes, 0, size);
		results[which] = receive_one(which, fd_of(which), size);
		check_bytes(which, results[which]);
		own->received[which] += results[which] > 0 ? results[which] : 0;
	}
	board->reads_from_memory +=
		kernel_has_none && results[OURS] > 0 && receive_one == receive_usually;
	if (is_end(results[OURS]) && results[TWIN] > 0)
		fail(WRONG, "bytes were lost: the result was %ld", results[OURS]);
	if (!peer_was_killed() || !is_end(results[OURS]) || !is_end(results[TWIN]))
		expect_same("the result", results[OURS], results[TWIN]);
}

static void step_receive(void)
{
	receive_both(receive_usually);
}

static void step_receive_oddly(void)
{
	receive_both(receive_oddly);
}

static void step_count(void)
{
	int count = -1;

	ioctl(fd_of(OURS), FIONREAD, &count);
	expect_same("FIONREAD", count, ask(fd_of(TWIN), FIONREAD));
}

static long comparable(long events)
{
	return events & ~(peer_was_killed() ? POLLERR | POLLHUP : 0);
}

static void step_poll(void)
{
	struct pollfd fds[2][CONNECTIONS];
	long results[2];

	for (int which = 0; which < 2; which++) {
		for (int i = 0; i < CONNECTIONS; i++)
			fds[which][i] =
				(struct pollfd){ sockets[i][which],
						 (short)(step.variant >> i & ALL_EVENTS), -1 };
		results[which] =
			which == OURS
				? poll(fds[OURS], CONNECTIONS, step.variant % 61 == 0)
				: sys(SYS_ppoll, fds[TWIN], CONNECTIONS, &(struct timespec){ 0 });
	}
	for (int i = 0; i < CONNECTIONS; i++)
		expect_same("revents", comparable(fds[OURS][i].revents),
			    comparable(fds[TWIN][i].revents));
	if (!peer_was_killed())
		expect_same("the result", results[OURS], results[TWIN]);
}

static void step_select(void)
{
	long results[2], bits[2] = { 0 };

	for (int which = 0; which < 2; which++) {
		fd_set all[3] = { 0 };

		for (int i = 0; i < 3 * CONNECTIONS; i++)
			if (sockets[i / 3][which] >= 0 && (step.variant >> i & 1))
				FD_SET(sockets[i / 3][which], &all[i % 3]);
		results[which] = which == OURS ? select(LAST_DESCRIPTOR, all, all + 1, all + 2,
							&(struct timeval){ 0, step.size % 50 })
					       : sys(SYS_pselect6, LAST_DESCRIPTOR, all, all + 1,
						     all + 2, &(struct timespec){ 0 });
		for (int i = 0; i < 3 * CONNECTIONS; i++)
			if (sockets[i / 3][which] >= 0 &&
			    FD_ISSET(sockets[i / 3][which], &all[i % 3]))
				bits[which] |= 1 << i;
	}
	expect_same("the sets", bits[OURS], bits[TWIN]);
	expect_same("the result", results[OURS], results[TWIN]);
}

static void step_register(void)
{
	static const uint32_t choices[] = { 0,
					    EPOLLIN,
					    EPOLLIN,
					    EPOLLIN | EPOLLOUT,
					    EPOLLOUT,
					    EPOLLIN | EPOLLET,
					    EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET };
	uint32_t *events = &registered[step.connection];
	struct epoll_event event = { step.variant % 47 ? choices[step.variant % 7]
						       : EPOLLIN | EPOLLONESHOT,
				     { .u64 = step.connection } };
	const int operation = !event.events ? EPOLL_CTL_DEL
			      : *events	    ? EPOLL_CTL_MOD
					    : EPOLL_CTL_ADD;

	expect_same("epoll_ctl()", result_of(epoll_ctl(sets[OURS], operation, fd_of(OURS), &event)),
		    sys(SYS_epoll_ctl, sets[TWIN], operation, fd_of(TWIN), &event));
	*events = event.events;
	input_at_last_edge[step.connection] = UINT64_MAX;
}

static void collect_events(int which, int timeout, uint32_t found[CONNECTIONS])
{
	struct epoll_event events[CONNECTIONS + 1] = { 0 };
	const long count =
		which == OURS ? epoll_wait(sets[OURS], events, CONNECTIONS + 1, timeout)
			      : sys(SYS_epoll_pwait, sets[TWIN], events, CONNECTIONS + 1, 0, NULL);

	memset(found, 0, CONNECTIONS * sizeof(*found));
	for (long i = 0; i < count; i++) {
		if (events[i].data.u64 >= CONNECTIONS || found[events[i].data.u64])
			fail(WRONG, "epoll_wait() gave a stray event, or one twice");
		found[events[i].data.u64] = events[i].events;
	}
}

static uint64_t input_so_far(int connection)
{
	const struct half *other = &board->halves[!side][connection];

	return other->sent[TWIN] + other->is_shut + other->is_closed;
}

/* other-edges: an edge may be repeated, and one whose input has been read may be left out. */
static bool edges_may_differ(int connection, uint32_t ours, uint32_t twins)
{
	struct pollfd entry = { sockets[connection][TWIN], (short)registered[connection], 0 };

	sys(SYS_ppoll, &entry, 1, &(struct timespec){ 0 }, NULL);
	if (!(registered[connection] & EPOLLET))
		return false;
	/* On a Unix socket, each of the peer's reads is an edge. */
	if (!ours && is_unix() && (twins & EPOLLOUT) &&
	    input_at_last_edge[connection] == input_so_far(connection))
		return true;
	/* The acknowledgement of a FIN is an edge, and a timer sends it. */
	if (!ours &&
	    (board->halves[side][connection].is_shut || (peer_was_killed() && (twins & EPOLLHUP))))
		return true;
	return ours ? !twins && comparable(ours) == comparable(entry.revents) : twins == EPOLLOUT;
}

static void step_epoll(void)
{
	uint32_t found[2][CONNECTIONS];

	for (int which = 0; which < 2 && outer_sets[OURS] && !peer_was_killed(); which++) {
		struct epoll_event event;

		found[which][0] =
			CALL(epoll_pwait, epoll_pwait, outer_sets[which], &event, 1, 0, NULL);
		if (which == TWIN && !((registered[0] | registered[1] | registered[2]) & EPOLLET))
			expect_same("the outer set", found[OURS][0], found[TWIN][0]);
	}
	collect_events(OURS, step.variant % 61 == 0, found[OURS]);
	collect_events(TWIN, 0, found[TWIN]);
	for (int i = 0; i < CONNECTIONS; i++) {
		char name[16];

		snprintf(name, sizeof(name), "events of %d", i);
		if (!edges_may_differ(i, found[OURS][i], found[TWIN][i]))
			expect_same(name, comparable(found[OURS][i]), comparable(found[TWIN][i]));
		input_at_last_edge[i] = input_so_far(i);
	}
}

static void step_nest(void)
{
	for (int which = 0; which < 2 && !outer_sets[which]; which++) {
		struct epoll_event event = { EPOLLIN, { 0 } };

		outer_sets[which] = epoll_create1(0);
		CALL(epoll_ctl, epoll_ctl, outer_sets[which], EPOLL_CTL_ADD, sets[which], &event);
	}
}

static void step_configure(void)
{
	static const int options[][3] = { { SOL_TCP, TCP_NODELAY, 1 },
					  { SOL_SOCKET, SO_KEEPALIVE, 1 },
					  { SOL_TCP, TCP_QUICKACK, 1 },
					  { SOL_TCP, TCP_CORK, 0 } };
	static const int unserved[3] = { SOL_SOCKET, SO_RCVLOWAT, 1 };
	const int *option = step.variant % 19 ? options[step.variant % 4] : unserved;

	for (int which = 0; which < 2; which++) {
		CALL(setsockopt, setsockopt, fd_of(which), option[0], option[1], &option[2],
		     sizeof(int));
		CALL(fcntl, fcntl, fd_of(which), F_SETFL, O_NONBLOCK);
	}
}

/* Long enough for unread bytes to be taken back, and now and then for links to end. */
static void step_nap(void)
{
	usleep(step.variant % 64 ? 25000 : 600000);
}

static void step_disturb(void)
{
	if (step.variant % 3 == 0)
		read_in_child(-1, 0);
	else if (step.variant % 3 == 1)
		syscall(SYS_setuid, getuid());
	else
		syscall(SYS_close_range, LAST_DESCRIPTOR, ~0U, 0);
}

static void step_shutdown(void)
{
	const int how = step.variant % 4 ? SHUT_WR : SHUT_RDWR;
	const long result = result_of(shutdown(fd_of(OURS), how));
	const long twins = sys(SYS_shutdown, fd_of(TWIN), how);

	if (!peer_was_killed())
		expect_same("the result", result, twins);
	own->is_shut = true;
}

static void step_close(void)
{
	close(fd_of(OURS));
	sys(SYS_close, fd_of(TWIN));
	sockets[step.connection][OURS] = sockets[step.connection][TWIN] = -1;
	own->is_closed = true;
}

static void step_exit(void)
{
	exit(EXIT_SUCCESS);
}

static void step_kill(void)
{
	fail(WRONG, "the driver does that");
}

/* The rest use only our socket, with both sides at work at once. */
static void await_event(short event, unsigned int way)
{
	const int fd = fd_of(OURS);
	fd_set all = { 0 };
	long found;

	FD_SET(fd, &all);
	if (way % 2)
		found = poll(&(struct pollfd){ fd, event, 0 }, 1, PATIENCE_MILLISECONDS);
	else
		found = select(fd + 1, event == POLLIN ? &all : NULL,
			       event == POLLOUT ? &all : NULL, NULL,
			       &(struct timeval){ PATIENCE_MILLISECONDS / 1000, 0 });
	if (found != 1)
		fail(WRONG, "a wait gave %ld", found);
}

static long put(size_t size)
{
	long sent;

	fill(OURS, size);
	sent = result_of(send(fd_of(OURS), bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT));
	own->sent[OURS] += sent > 0 ? sent : 0;
	return sent;
}

static long get(long (*receive_one)(int which, int fd, size_t size), size_t size)
{
	const long got = receive_one(OURS, fd_of(OURS), size < MOST_UNREAD ? size : MOST_UNREAD);

	check_bytes(OURS, got);
	own->received[OURS] += got > 0 ? got : 0;
	return got;
}

static void get_up_to(uint64_t position, unsigned int way)
{
	const bool has_set = (registered[step.connection] & (EPOLLIN | EPOLLONESHOT)) == EPOLLIN;
	uint32_t found[CONNECTIONS];

	while (own->received[OURS] < position) {
		const long got = get(receive_usually, position - own->received[OURS]);

		if (got == -EAGAIN && has_set && way % 3 == 0)
			collect_events(OURS, PATIENCE_MILLISECONDS, found);
		else if (got == -EAGAIN)
			await_event(POLLIN, way);
		else if (got <= 0)
			fail(WRONG, "a read gave %ld", got);
	}
}

/* Leaves the twin empty too, and gives both sets the same edges. */
static void rejoin_twin(void)
{
	uint32_t found[CONNECTIONS];

	while (own->received[TWIN] < peer->sent[TWIN]) {
		const long got = sys(SYS_read, fd_of(TWIN), bytes, MOST_UNREAD);

		own->received[TWIN] += got > 0 ? got : 0;
	}
	collect_events(OURS, 0, found);
	collect_events(TWIN, 0, found);
	for (int i = 0; i < CONNECTIONS; i++)
		for (int which = 0; which < 2 && registered[i]; which++)
			CALL(epoll_ctl, epoll_ctl, sets[which], EPOLL_CTL_MOD, sockets[i][which],
			     (&(struct epoll_event){ registered[i], { .u64 = i } }));
}

static void step_chat(void)
{
	const size_t size = step.size % 2000 + 1;
	const uint64_t start = own->received[OURS] + peer->sent[TWIN] - own->received[TWIN];

	get_up_to(start, 1);
	fcntl(fd_of(OURS), F_SETFL, step.variant >> (4 + side) & 1 ? O_NONBLOCK : 0);
	for (size_t i = 0; i < CHAT_ROUNDS; i++) {
		if (side != step.side)
			get_up_to(start + (i + 1) * size, step.variant >> 8);
		if (put(size) != (long)size)
			fail(WRONG, "a short write");
		if (side == step.side)
			get_up_to(start + (i + 1) * size, step.variant >> 12);
	}
	fcntl(fd_of(OURS), F_SETFL, O_NONBLOCK);
	rejoin_twin();
}

/* A writer that nobody reads is stopped, and none of its bytes are lost. */
static void step_flood(void)
{
	if (side == step.side) {
		for (size_t total = 0; put(step.size + 500) > 0; total += step.size + 500)
			if (total > 1 << 28)
				fail(WRONG, "there is no back-pressure");
		__atomic_store_n(&board->is_flooded, true, __ATOMIC_RELEASE);
		get_up_to(own->received[OURS] + peer->sent[TWIN] - own->received[TWIN] + 1, 1);
	} else {
		while (!__atomic_load_n(&board->is_flooded, __ATOMIC_ACQUIRE))
			usleep(200);
		get_up_to(peer->sent[OURS], step.variant);
		put(1);
	}
	rejoin_twin();
}

/* One side writes and the other reads, until one is killed at whatever instruction. */
static void step_storm(void)
{
	long result;

	srandom(step.variant + side);
	if (side == step.side) {
		/* Natively, a kill with input unread discards output. */
		get_up_to(peer->sent[OURS], 1);
		while ((result = put(random() % (random() % 64 ? 200 : 40000) + 1)) > 0 ||
		       result == -EAGAIN)
			if (result == -EAGAIN || random() % 4 == 0)
				usleep(1);
		if (!is_end(result))
			fail(WRONG, "a write gave %ld", result);
		return;
	}
	for (bool is_odd = false;; is_odd = step.size % 2 && random() % 200 == 0) {
		step.variant = random();
		result = get(is_odd ? receive_oddly : receive_usually, random() % 3000 + 9);
		if (result == -EAGAIN)
			await_event(POLLIN, step.variant >> 8);
		else if (result <= 0 && result != -EFAULT)
			break;
	}
	if (own->received[OURS] < peer->sent[OURS])
		fail(WRONG, "%lu bytes were lost", peer->sent[OURS] - own->received[OURS]);
}

static void open_sockets(const int listeners[2])
{
	for (int i = 0; i < 2 * CONNECTIONS; i++) {
		const int which = i % 2;
		const struct sockaddr_in6 *name = &board->addresses[which];
		const long fd = side ? CALL(accept4, accept4, listeners[which], NULL, NULL, 0)
				     : CALL(socket, socket, name->sin6_family, SOCK_STREAM, 0);

		if (fd < 0 || (!side && CALL(connect, connect, (int)fd, name, sizeof(*name))))
			fail(WRONG, "cannot connect");
		sys(SYS_setsockopt, fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		/* fuller-buffer: MOST_UNREAD must leave it writable, in writes of any size. */
		if (is_unix())
			sys(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ 1 << 20 },
			    sizeof(int));
		sys(SYS_fcntl, fd, F_SETFL, O_NONBLOCK);
		sockets[i / 2][which] = (int)fd;
	}
}

/* As a server does that forks for each connection. */
static void leave_to_child(void)
{
	const pid_t parent = getpid();

	if (fork()) {
		for (int i = 0; i < 2 * CONNECTIONS; i++)
			close(sockets[i / 2][i % 2]);
		_exit(EXIT_SUCCESS);
	}
	while (getppid() == parent)
		usleep(100);
}

/* A FIN, too, may wait for the congestion window. */
static void await_ends(void)
{
	for (int i = 0; i < 2 * CONNECTIONS; i++) {
		const struct half *other = &board->halves[!side][i / 2];
		struct pollfd entry = { sockets[i / 2][i % 2], POLLRDHUP, 0 };

		if (entry.fd >= 0 && (other->is_closed || other->is_shut))
			sys(SYS_ppoll, &entry, 1, (&(struct timespec){ 0, 500000000 }), NULL);
	}
}

static void count_broken_pipe(int signal)
{
	(void)signal;
	broken_pipes++;
}

void run_agent(int own_side, const int listeners[2], bool forks, int orders, int replies)
{
#define STEP_FUNCTION(name, weight) step_##name,
	static void (*const functions[])(void) = { FOR_EACH_STEP(STEP_FUNCTION) };
	char byte = 0;

	side = own_side;
	bytes = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	mprotect(bytes, getpagesize(), PROT_NONE);
	bytes += getpagesize();
	signal(SIGPIPE, count_broken_pipe);
	open_sockets(listeners);
	if (side && forks)
		leave_to_child();
	board->pids[side] = getpid();
	sets[OURS] = epoll_create1(0);
	sets[TWIN] = epoll_create1(0);
	file = memfd_create("file", 0);
	if (pipe(conduit))
		fail(WRONG, "no pipe");
	while (sys(SYS_write, replies, &byte, 1) == 1 && sys(SYS_read, orders, &byte, 1) == 1) {
		step = board->step;
		own = &board->halves[side][step.connection];
		peer = &board->halves[!side][step.connection];
		await_ends();
		if (!own->is_closed || step.kind == STEP_exit)
			functions[step.kind]();
	}
	_exit(EXIT_SUCCESS);
}

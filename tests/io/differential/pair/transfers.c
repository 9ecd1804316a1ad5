// SPDX-License-Identifier: MIT
/* Steps that send, receive and count bytes. */
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent.h"

static char byte_at(uint64_t position)
{
	return (char)(((position + step.connection) * 0x9e3779b97f4a7c15) >> 56);
}

void fill(int which, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = byte_at(own->sent[which] + i);
}

void check_bytes(int which, long size)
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

void step_send(void)
{
	send_both(send_usually);
}

void step_send_oddly(void)
{
	send_both(send_oddly);
}

long receive_usually(int which, int fd, size_t size)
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
long read_in_child(int fd, size_t size)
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

long receive_oddly(int which, int fd, size_t size)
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

void step_receive(void)
{
	receive_both(receive_usually);
}

void step_receive_oddly(void)
{
	receive_both(receive_oddly);
}

void step_count(void)
{
	int count = -1;

	ioctl(fd_of(OURS), FIONREAD, &count);
	expect_same("FIONREAD", count, ask(fd_of(TWIN), FIONREAD));
}

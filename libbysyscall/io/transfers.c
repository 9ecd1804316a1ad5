// SPDX-License-Identifier: MIT
/* read(), write() and their kin, each as a message for the socket modes to look at. */
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "sockets.h"

#define IS_ON (LOAD(io_modes) & MODE_TRACK_SOCKETS)
#define MESSAGE(parts, count) \
	((struct msghdr){ .msg_iov = (struct iovec *)(parts), .msg_iovlen = (size_t)(count) })
#define PART(buffer, size) (&(struct iovec){ (void *)(buffer), size })

static bool is_sent(int fd, const struct msghdr *message, int flags, ssize_t *result)
{
	struct socket *socket;

	if (segment_send(fd, message, flags, result))
		return true;
	socket = socket_claim(fd);
	if (socket_take_error(fd, result))
		return true;
	if (socket && socket->standing == STANDING_STREAM)
		return stream_send(socket, fd, message, flags, result);
	return socket && datagram_send(socket, fd, message, flags, result);
}

static bool is_received(int fd, struct msghdr *message, int flags, ssize_t *result)
{
	struct socket *socket = socket_claim(fd);

	if (LOAD(io_modes) & MODE_UDP)
		note_waiter(fd);
	if (inbox_take(fd, message, flags, result))
		return true;
	if (socket && (socket->standing == STANDING_STREAM
			       ? stream_receive(socket, message, flags, result)
			       : datagram_receive(socket, fd, message, flags, result)))
		return true;
	return (unsigned int)fd < MOST_SOCKETS && !shared->sockets[fd].error_is_for_sender &&
	       socket_take_error(fd, result);
}

static ssize_t wrap_write(int fd, const void *buffer, size_t size)
{
	ssize_t result;

	return IS_ON && is_sent(fd, &MESSAGE(PART(buffer, size), 1), 0, &result)
		       ? result
		       : NEXT(write)(fd, buffer, size);
}
WRAP(write, wrap_write);

static ssize_t wrap_writev(int fd, const struct iovec *parts, int count)
{
	ssize_t result;

	return IS_ON && is_sent(fd, &MESSAGE(parts, count), 0, &result)
		       ? result
		       : NEXT(writev)(fd, parts, count);
}
WRAP(writev, wrap_writev);

static ssize_t wrap_sendto(int fd, const void *buffer, size_t size, int flags,
			   const struct sockaddr *name, socklen_t name_size)
{
	struct msghdr message = {
		(void *)name, name ? name_size : 0, PART(buffer, size), 1, NULL, 0, 0
	};
	ssize_t result;

	return IS_ON && is_sent(fd, &message, flags, &result)
		       ? result
		       : NEXT(sendto)(fd, buffer, size, flags, name, name_size);
}
WRAP(sendto, wrap_sendto);

static ssize_t wrap_send(int fd, const void *buffer, size_t size, int flags)
{
	return wrap_sendto(fd, buffer, size, flags, NULL, 0);
}
WRAP(send, wrap_send);

static void for_each_passed(struct msghdr *message, void (*note)(unsigned int fd))
{
	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item))
		for (size_t i = 0;
		     item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_RIGHTS &&
		     CMSG_LEN((i + 1) * sizeof(int)) <= item->cmsg_len;
		     i++)
			note(((const int *)CMSG_DATA(item))[i]);
}

static ssize_t wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
	ssize_t result;

	if (!IS_ON || !message)
		return NEXT(sendmsg)(fd, message, flags);
	for_each_passed((struct msghdr *)message, socket_sharing);
	return is_sent(fd, message, flags, &result) ? result : NEXT(sendmsg)(fd, message, flags);
}
WRAP(sendmsg, wrap_sendmsg);

/* A program that batches for itself needs no help. */
static int wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	thread_blocking();
	socket_escaping(fd);
	for (unsigned int i = 0; IS_ON && messages && i < count && i < IOV_MAX; i++)
		for_each_passed(&messages[i].msg_hdr, socket_sharing);
	return NEXT(sendmmsg)(fd, messages, count, flags);
}
WRAP(sendmmsg, wrap_sendmmsg);

static ssize_t wrap_sendfile(int fd, int file, off_t *offset, size_t size)
{
	struct socket *socket = IS_ON ? socket_claim(fd) : NULL;
	ssize_t result;

	if (socket && socket->standing != STANDING_STREAM)
		thread_blocking();
	else if (IS_ON && (socket_take_error(fd, &result) ||
			   (socket && stream_send_file(socket, fd, file, offset, size, &result))))
		return result;
	return NEXT(sendfile)(fd, file, offset, size);
}
WRAP(sendfile, wrap_sendfile);
WRAP(sendfile64, wrap_sendfile);

/* Unlike recv(), reading nothing takes no datagram. */
static ssize_t wrap_read(int fd, void *buffer, size_t size)
{
	ssize_t result;

	return IS_ON && size && is_received(fd, &MESSAGE(PART(buffer, size), 1), 0, &result)
		       ? result
		       : NEXT(read)(fd, buffer, size);
}
WRAP(read, wrap_read);

static bool has_room(const struct iovec *parts, int count)
{
	size_t size = message_size(&MESSAGE(parts, count));

	return size && size != SIZE_MAX;
}

static ssize_t wrap_readv(int fd, const struct iovec *parts, int count)
{
	ssize_t result;

	return IS_ON && has_room(parts, count) &&
			       is_received(fd, &MESSAGE(parts, count), 0, &result)
		       ? result
		       : NEXT(readv)(fd, parts, count);
}
WRAP(readv, wrap_readv);

static ssize_t wrap_recvfrom(int fd, void *buffer, size_t size, int flags, struct sockaddr *name,
			     socklen_t *name_size)
{
	struct msghdr message = { name_size ? name : NULL,
				  name && name_size ? *name_size : 0,
				  PART(buffer, size),
				  1,
				  NULL,
				  0,
				  0 };
	ssize_t result;

	if (!IS_ON || !is_received(fd, &message, flags, &result))
		return NEXT(recvfrom)(fd, buffer, size, flags, name, name_size);
	if (result >= 0 && name && name_size)
		*name_size = message.msg_namelen;
	return result;
}
WRAP(recvfrom, wrap_recvfrom);

static ssize_t wrap_recv(int fd, void *buffer, size_t size, int flags)
{
	return wrap_recvfrom(fd, buffer, size, flags, NULL, NULL);
}
WRAP(recv, wrap_recv);

static ssize_t wrap_recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t result;

	if (!IS_ON || !message)
		return NEXT(recvmsg)(fd, message, flags);
	if (is_received(fd, message, flags, &result))
		return result;
	result = NEXT(recvmsg)(fd, message, flags);
	if (result >= 0)
		for_each_passed(message, socket_arrived);
	return result;
}
WRAP(recvmsg, wrap_recvmsg);

static int wrap_recvmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags,
			 struct timespec *timeout)
{
	ssize_t result;

	thread_blocking();
	socket_escaping(fd);
	if (!IS_ON || !messages || !count)
		return NEXT(recvmmsg)(fd, messages, count, flags, timeout);
	if (inbox_take(fd, &messages->msg_hdr, flags, &result)) {
		messages->msg_len = result;
		return 1;
	}
	result = NEXT(recvmmsg)(fd, messages, count, flags, timeout);
	for (ssize_t i = 0; i < result; i++)
		for_each_passed(&messages[i].msg_hdr, socket_arrived);
	return (int)result;
}
WRAP(recvmmsg, wrap_recvmmsg);

static ssize_t wrap_read_checked(int fd, void *buffer, size_t size, size_t room)
{
	check_room(size, room);
	return wrap_read(fd, buffer, size);
}
WRAP(__read_chk, wrap_read_checked);

static ssize_t wrap_recvfrom_checked(int fd, void *buffer, size_t size, size_t room, int flags,
				     struct sockaddr *name, socklen_t *name_size)
{
	check_room(size, room);
	return wrap_recvfrom(fd, buffer, size, flags, name, name_size);
}
WRAP(__recvfrom_chk, wrap_recvfrom_checked);

static ssize_t wrap_recv_checked(int fd, void *buffer, size_t size, size_t room, int flags)
{
	return wrap_recvfrom_checked(fd, buffer, size, room, flags, NULL, NULL);
}
WRAP(__recv_chk, wrap_recv_checked);

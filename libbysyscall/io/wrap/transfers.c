// SPDX-License-Identifier: MIT
/* read(), write() and their kin, each as a transfer for the socket modes to look at. */
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "io/events.h"

#define PARTS(parts, count) \
	.message.msg_iov = (struct iovec *)(parts), .message.msg_iovlen = (size_t)(count)
#define BUFFER(buffer, size) PARTS((&(struct iovec){ (void *)(buffer), size }), 1)

/* Returns what a mode answers, or else makes @call. */
#define SERVE(event, transfer, call)     \
	event_transferred((transfer).fd, \
			  event(&(transfer)) ? with_errno((transfer).result) : (call))

/* The plain case is a tail call, which no frame of ours may hinder. */
#define WRAP_TRANSFER(name, flags, parameters, ...)                              \
	static ssize_t wrap_##name parameters                                    \
	{                                                                        \
		return transfer_is_plain(fd, flags) ? NEXT(name)(__VA_ARGS__)    \
						    : serve_##name(__VA_ARGS__); \
	}                                                                        \
	WRAP(name, wrap_##name)

static NOINLINE ssize_t serve_write(int fd, const void *buffer, size_t size)
{
	struct transfer transfer = { fd, BUFFER(buffer, size) };

	return SERVE(event_sending, transfer, NEXT(write)(fd, buffer, size));
}
WRAP_TRANSFER(write, 0, (int fd, const void *buffer, size_t size), fd, buffer, size);

static NOINLINE ssize_t serve_writev(int fd, const struct iovec *parts, int count)
{
	struct transfer transfer = { fd, PARTS(parts, count) };

	return SERVE(event_sending, transfer, NEXT(writev)(fd, parts, count));
}
WRAP_TRANSFER(writev, 0, (int fd, const struct iovec *parts, int count), fd, parts, count);

static NOINLINE ssize_t serve_sendto(int fd, const void *buffer, size_t size, int flags,
				     const struct sockaddr *name, socklen_t name_size)
{
	struct transfer transfer = { fd, flags, BUFFER(buffer, size),
				     .message.msg_name = (void *)name,
				     .message.msg_namelen = name_size };

	return SERVE(event_sending, transfer,
		     NEXT(sendto)(fd, buffer, size, flags, name, name_size));
}
WRAP_TRANSFER(sendto, flags,
	      (int fd, const void *buffer, size_t size, int flags, const struct sockaddr *name,
	       socklen_t name_size),
	      fd, buffer, size, flags, name, name_size);

static NOINLINE ssize_t serve_send(int fd, const void *buffer, size_t size, int flags)
{
	struct transfer transfer = { fd, flags, BUFFER(buffer, size) };

	return SERVE(event_sending, transfer, NEXT(send)(fd, buffer, size, flags));
}
WRAP_TRANSFER(send, flags, (int fd, const void *buffer, size_t size, int flags), fd, buffer, size,
	      flags);

static void passed_out(int fd)
{
	event_bypassing(fd);
	children_handing_on();
}

static void passed_in(int fd)
{
	event_opened(fd, 0);
}

static void for_each_passed(const struct msghdr *message, void (*note)(int fd))
{
	const char *at = message->msg_control, *end = at + message->msg_controllen;
	const struct cmsghdr *item;

	if (!memory_is_readable(at, message->msg_controllen))
		return;
	for (; end - at >= (long)sizeof(*item); at += CMSG_ALIGN(item->cmsg_len)) {
		item = (const struct cmsghdr *)at;
		if (item->cmsg_len < sizeof(*item) || item->cmsg_len > (size_t)(end - at))
			return;
		for (size_t i = 0;
		     item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_RIGHTS &&
		     CMSG_LEN((i + 1) * sizeof(int)) <= item->cmsg_len;
		     i++)
			note(((const int *)CMSG_DATA(item))[i]);
	}
}

static ssize_t wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
	struct transfer transfer = { fd, flags, .size = UNKNOWN_SIZE };

	if (sockets_are_tracked() && memory_is_readable(message, sizeof(*message))) {
		transfer = (struct transfer){ fd, flags, .message = *message };
		for_each_passed(message, passed_out);
	}
	return SERVE(event_sending, transfer, NEXT(sendmsg)(fd, message, flags));
}
WRAP(sendmsg, wrap_sendmsg);

/* A program that batches for itself needs no help. */
static int wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags)
{
	event_bypassing(fd);
	for (unsigned int i = 0; sockets_are_tracked() && i < count && i < IOV_MAX &&
				 memory_is_readable(&messages[i], sizeof(*messages));
	     i++)
		for_each_passed(&messages[i].msg_hdr, passed_out);
	return NEXT(sendmmsg)(fd, messages, count, flags);
}
WRAP(sendmmsg, wrap_sendmmsg);

static NOINLINE ssize_t serve_sendfile(int fd, int file, off_t *offset, size_t size)
{
	struct transfer transfer = { fd, .size = size, .is_from_file = true, file, offset };
	ssize_t result;

	if (socket_state(file) & SOCKET_OWN)
		event_bypassing(file);
	result = SERVE(event_sending, transfer, NEXT(sendfile)(fd, file, offset, size));
	/* It will be closed next, and this spares asking what it is. */
	if (result > 0 && offset && turn_has_queued() && !socket_state(file))
		event_opened(file, SOCKET_FILE | SOCKET_PLAIN);
	return result;
}

static ssize_t wrap_sendfile(int fd, int file, off_t *offset, size_t size)
{
	return !(socket_state(file) & SOCKET_OWN) && transfer_is_plain(fd, 0)
		       ? NEXT(sendfile)(fd, file, offset, size)
		       : serve_sendfile(fd, file, offset, size);
}
WRAP(sendfile, wrap_sendfile);
WRAP(sendfile64, wrap_sendfile);

static NOINLINE ssize_t serve_read(int fd, void *buffer, size_t size)
{
	struct transfer transfer = { fd, BUFFER(buffer, size), .is_read = true };

	return SERVE(event_receiving, transfer, NEXT(read)(fd, buffer, size));
}
WRAP_TRANSFER(read, 0, (int fd, void *buffer, size_t size), fd, buffer, size);

static NOINLINE ssize_t serve_readv(int fd, const struct iovec *parts, int count)
{
	struct transfer transfer = { fd, PARTS(parts, count), .is_read = true };

	return SERVE(event_receiving, transfer, NEXT(readv)(fd, parts, count));
}
WRAP_TRANSFER(readv, 0, (int fd, const struct iovec *parts, int count), fd, parts, count);

static ssize_t wrap_preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	event_bypassing(fd);
	if (offset == -1 && packets_next_size(fd) >= 0)
		return wrap_readv(fd, parts, count);
	return NEXT(preadv2)(fd, parts, count, offset, flags);
}
WRAP(preadv2, wrap_preadv2);
WRAP(preadv64v2, wrap_preadv2);

static NOINLINE ssize_t serve_recv(int fd, void *buffer, size_t size, int flags)
{
	struct transfer transfer = { fd, flags, BUFFER(buffer, size) };

	return SERVE(event_receiving, transfer, NEXT(recv)(fd, buffer, size, flags));
}
WRAP_TRANSFER(recv, flags, (int fd, void *buffer, size_t size, int flags), fd, buffer, size, flags);

static NOINLINE ssize_t serve_recvfrom(int fd, void *buffer, size_t size, int flags,
				       struct sockaddr *name, socklen_t *name_size)
{
	struct transfer transfer = { fd, flags, BUFFER(buffer, size), .message.msg_name = name };

	if (name && sockets_are_tracked() && memory_is_writable(name_size, sizeof(*name_size)))
		transfer.message.msg_namelen = *name_size;
	else if (name)
		transfer.size = UNKNOWN_SIZE;
	if (!event_receiving(&transfer))
		return event_transferred(fd,
					 NEXT(recvfrom)(fd, buffer, size, flags, name, name_size));
	if (name && transfer.result >= 0)
		*name_size = transfer.message.msg_namelen;
	return event_transferred(fd, with_errno(transfer.result));
}
WRAP_TRANSFER(recvfrom, flags,
	      (int fd, void *buffer, size_t size, int flags, struct sockaddr *name,
	       socklen_t *name_size),
	      fd, buffer, size, flags, name, name_size);

static bool is_received(int fd, struct msghdr *message, int flags, ssize_t *result)
{
	struct transfer transfer = { fd, flags, .size = UNKNOWN_SIZE };

	if (sockets_are_tracked() && memory_is_writable(message, sizeof(*message)))
		transfer = (struct transfer){ fd, flags, *message, .reports_flags = true };
	if (!event_receiving(&transfer))
		return false;
	if (transfer.result >= 0) {
		message->msg_flags = transfer.message.msg_flags;
		message->msg_controllen = transfer.message.msg_controllen;
		if (message->msg_name)
			message->msg_namelen = transfer.message.msg_namelen;
	}
	*result = with_errno(transfer.result);
	return true;
}

static ssize_t wrap_recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t result;

	if (!is_received(fd, message, flags, &result))
		result = NEXT(recvmsg)(fd, message, flags);
	if (result >= 0 && sockets_are_tracked()) {
		for_each_passed(message, socket_mark_stale);
		for_each_passed(message, passed_in);
	}
	return event_transferred(fd, result);
}
WRAP(recvmsg, wrap_recvmsg);

static int wrap_recvmmsg(int fd, struct mmsghdr *messages, unsigned int count, int flags,
			 struct timespec *timeout)
{
	unsigned int held = 0;
	ssize_t result;

	event_bypassing(fd);
	while (held < count && packets_next_size(fd) >= 0 &&
	       is_received(fd, &messages[held].msg_hdr, flags & ~MSG_WAITFORONE, &result) &&
	       result >= 0)
		messages[held++].msg_len = result;
	if (held && (held == count || (flags & MSG_WAITFORONE)))
		return (int)held;
	result = NEXT(recvmmsg)(fd, messages + held, count - held, flags, timeout);
	return (int)(held && result < 0 ? held : held + result);
}
WRAP(recvmmsg, wrap_recvmmsg);

/* libc reports an overflow. We cannot, since musl has no __chk_fail(). */
#define FORTIFIED(name) ((ssize_t(*)(int, void *, size_t, size_t, ...))NEXT_ADDRESS(name))

static ssize_t wrap_read_checked(int fd, void *buffer, size_t size, size_t room)
{
	return size <= room ? wrap_read(fd, buffer, size)
			    : FORTIFIED(__read_chk)(fd, buffer, size, room);
}
WRAP(__read_chk, wrap_read_checked);

static ssize_t wrap_recv_checked(int fd, void *buffer, size_t size, size_t room, int flags)
{
	return size <= room ? wrap_recv(fd, buffer, size, flags)
			    : FORTIFIED(__recv_chk)(fd, buffer, size, room);
}
WRAP(__recv_chk, wrap_recv_checked);

static ssize_t wrap_recvfrom_checked(int fd, void *buffer, size_t size, size_t room, int flags,
				     struct sockaddr *name, socklen_t *name_size)
{
	return size <= room ? wrap_recvfrom(fd, buffer, size, flags, name, name_size)
			    : FORTIFIED(__recvfrom_chk)(fd, buffer, size, room);
}
WRAP(__recvfrom_chk, wrap_recvfrom_checked);

FOR_EACH_TRANSFER_ALIAS(WRAP_ALIAS)

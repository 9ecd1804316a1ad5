// SPDX-License-Identifier: MIT
/* Copying to and from the buffers of a read or a write. */
#include <limits.h>
#include <string.h>

#include "socket.h"

void transfer_measure(struct transfer *transfer)
{
	const struct iovec *parts = transfer->message.msg_iov;
	size_t count = transfer->message.msg_iovlen;

	if (transfer->is_measured)
		return;
	transfer->is_measured = true;
	if (count > IOV_MAX || (int)transfer->message.msg_namelen < 0 ||
	    !memory_is_readable(parts, count * sizeof(*parts)))
		transfer->size = UNKNOWN_SIZE;
	for (size_t i = 0; i < count && transfer->size != UNKNOWN_SIZE; i++)
		transfer->size = parts[i].iov_len > INT_MAX - transfer->size
					 ? UNKNOWN_SIZE
					 : transfer->size + parts[i].iov_len;
	if (transfer->is_read && !transfer->size)
		transfer->size = UNKNOWN_SIZE;
}

static bool gather_file(struct transfer *transfer, char *into)
{
	long got =
		memory_is_writable(transfer->offset, sizeof(off_t))
			? sys(SYS_pread64, transfer->file, into, transfer->size, *transfer->offset)
			: -EFAULT;

	if (got > 0)
		transfer->size = got;
	return got > 0;
}

bool transfer_gather(struct transfer *transfer, char *into)
{
	const struct iovec *part = transfer->message.msg_iov;

	if (transfer->is_from_file)
		return transfer->offset && gather_file(transfer, into);
	/* By the measured size, which holds even if another thread changes the list. */
	for (size_t left = transfer->size; left; part++) {
		size_t length = part->iov_len < left ? part->iov_len : left;

		if (!memory_is_readable(part->iov_base, length))
			return false;
		into = (char *)memcpy(into, part->iov_base, length) + length;
		left -= length;
	}
	return true;
}

bool transfer_scatter(const struct transfer *transfer, const char *from, size_t size)
{
	for (const struct iovec *part = transfer->message.msg_iov; size; part++) {
		size_t length = part->iov_len < size ? part->iov_len : size;

		if (!memory_is_writable(part->iov_base, length))
			return false;
		memcpy(part->iov_base, from, length);
		from += length;
		size -= length;
	}
	return true;
}

/* sendto() spares the kernel copying the message in. */
static bool is_flat(const struct msghdr *message)
{
	return message->msg_iovlen == 1 && !message->msg_controllen;
}

long transfer_send(const struct transfer *transfer, int flags)
{
	const struct msghdr *message = &transfer->message;

	flags |= transfer->flags;
	if (transfer->is_from_file)
		return sys(SYS_sendfile, transfer->fd, transfer->file, transfer->offset,
			   transfer->size);
	if (!is_flat(message))
		return sys(SYS_sendmsg, transfer->fd, message, flags);
	return sys(SYS_sendto, transfer->fd, message->msg_iov->iov_base, transfer->size, flags,
		   message->msg_name, message->msg_namelen);
}

long transfer_receive(struct transfer *transfer, int flags)
{
	struct msghdr *message = &transfer->message;

	flags |= transfer->flags;
	if (transfer->reports_flags || !is_flat(message))
		return sys(SYS_recvmsg, transfer->fd, message, flags);
	return sys(SYS_recvfrom, transfer->fd, message->msg_iov->iov_base, transfer->size, flags,
		   message->msg_name, &message->msg_namelen);
}

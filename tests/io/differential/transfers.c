// SPDX-License-Identifier: MIT
/* Every way to spell a read or a write on a socket, and the wrong ways. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "program.h"

/* What _FORTIFY_SOURCE makes of the calls. */
ssize_t __read_chk(int fd, void *bytes, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *bytes, size_t size, size_t room, int flags);

char input[LONGEST_TRANSFER];

/* Volatile, so that the compiler does not object. */
static void *volatile bad_pointer = (void *)8;
static volatile int bad_count = -1;

uint32_t digest(const char *bytes, long size)
{
	uint32_t hash = 2166136261U;

	for (long i = 0; i < size; i++)
		hash = (hash ^ (uint8_t)bytes[i]) * 16777619;
	return hash;
}

/* "revocable" uses a buffer that "revoked" then uses again, with no access to it. */
char *choose_buffer(const struct step *step, const char *usual, size_t size, bool is_input)
{
	static _Alignas(65536) char revocable[LONGEST_TRANSFER], never_valid[LONGEST_TRANSFER];

	if (has(step, "bad-buffer"))
		return bad_pointer;
	if (has(step, "protected")) {
		sys(SYS_mprotect, never_valid, sizeof(never_valid), PROT_NONE);
		return never_valid;
	}
	if (has(step, "revoked") || has(step, "read-only")) {
		sys(SYS_mprotect, revocable, sizeof(revocable),
		    is_input && has(step, "read-only") ? PROT_READ : PROT_NONE);
		stop_counting();
		return revocable;
	}
	if (!has(step, "revocable"))
		return (char *)usual;
	sys(SYS_mprotect, revocable, sizeof(revocable), PROT_READ | PROT_WRITE);
	return memcpy(revocable, usual, size);
}

static long send_file(const struct step *step, const struct transfer *transfer)
{
	off_t start = transfer->bytes - state->text, offset = start;
	long result;

	if (has(step, "sendfile")) {
		result = RESULT(sendfile(transfer->fd, TEXT_FD, &offset, transfer->size));
	} else {
		lseek(TEXT_FD, start, SEEK_SET);
		result = RESULT(sendfile(transfer->fd, TEXT_FD, NULL, transfer->size));
		offset = lseek(TEXT_FD, 0, SEEK_CUR);
	}
	if (offset != start + (result > 0 ? result : 0))
		observe(" misplaced=1");
	return result;
}

static long send_by_splice(const struct transfer *transfer)
{
	int ends[2];
	long result;

	MUST(pipe2(ends, O_NONBLOCK));
	result = MUST(sys(SYS_write, ends[1], transfer->bytes, MIN(transfer->size, 4096)));
	result = RESULT(splice(ends[0], NULL, transfer->fd, NULL, result, 0));
	close(ends[0]);
	close(ends[1]);
	return result;
}

long transmit(const struct step *step, const struct transfer *transfer)
{
	int fd = transfer->fd, flags = transfer->flags;
	size_t size = transfer->size, first = size / 3;
	char *bytes = transfer->bytes;
	struct iovec parts[] = { { bytes, first }, { NULL, 0 }, { bytes + first, size - first } };
	struct mmsghdr one = { .msg_hdr = { .msg_name = transfer->name,
					    .msg_namelen = transfer->name_size,
					    .msg_iov = parts,
					    .msg_iovlen = ARRAY_SIZE(parts) } };

	flags |= (has(step, "nosignal") ? MSG_NOSIGNAL : 0) | (has(step, "more") ? MSG_MORE : 0);
	if (has(step, "write"))
		return RESULT(write(fd, bytes, size));
	if (has(step, "writev"))
		return RESULT(writev(fd, parts, ARRAY_SIZE(parts)));
	if (has(step, "pwritev2"))
		return RESULT(pwritev2(fd, parts, ARRAY_SIZE(parts), -1, 0));
	if (has(step, "send"))
		return RESULT(send(fd, bytes, size, flags));
	if (has(step, "sendmsg"))
		return RESULT(sendmsg(fd, &one.msg_hdr, flags));
	if (has(step, "sendmmsg"))
		return sendmmsg(fd, &one, 1, flags) < 0 ? -errno : (long)one.msg_len;
	if (has(step, "syscall"))
		return RESULT(syscall(SYS_write, fd, bytes, size));
	if (has(step, "by-handle"))
		return RESULT(((__typeof__(write) *)dlsym(dlopen(LIBC_SO, RTLD_NOW), "write"))(
			fd, bytes, size));
	if (has(step, "sendfile") || has(step, "sendfile-position"))
		return send_file(step, transfer);
	if (has(step, "splice"))
		return send_by_splice(transfer);
	if (has(step, "dprintf"))
		return RESULT(dprintf(fd, "%.*s", (int)MIN(size, 512), bytes));
	if (has(step, "bad-count"))
		return RESULT(writev(fd, parts, bad_count));
	if (has(step, "bad-vector"))
		return RESULT(writev(fd, bad_pointer, 2));
	if (has(step, "bad-message"))
		return RESULT(sendmsg(fd, bad_pointer, flags));
	return RESULT(sendto(fd, bytes, size, flags, transfer->name, transfer->name_size));
}

static long receive_message(const struct step *step, struct transfer *transfer, struct iovec *parts,
			    size_t count)
{
	_Alignas(struct cmsghdr) char control[128];
	struct mmsghdr one = { .msg_hdr = { .msg_name = transfer->name,
					    .msg_namelen = transfer->name_size,
					    .msg_iov = parts,
					    .msg_iovlen = count,
					    .msg_control = control,
					    .msg_controllen = sizeof(control) } };
	long result;

	if (has(step, "recvmsg"))
		result = RESULT(recvmsg(transfer->fd, &one.msg_hdr, transfer->flags));
	else if (recvmmsg(transfer->fd, &one, 1, transfer->flags, NULL) < 0)
		result = -errno;
	else
		result = one.msg_len;
	if (result >= 0) {
		transfer->name_size = one.msg_hdr.msg_namelen;
		transfer->control_size = one.msg_hdr.msg_controllen;
		transfer->flags = one.msg_hdr.msg_flags;
	}
	return result;
}

/* Leaves the name's size, the control data's size and the message's flags in @transfer. */
long receive(const struct step *step, struct transfer *transfer)
{
	int fd = transfer->fd;
	int flags = (has(step, "peek") ? MSG_PEEK : 0) | (has(step, "dontwait") ? MSG_DONTWAIT : 0);
	size_t size = transfer->size, first = size / 3;
	char *bytes = transfer->bytes;
	struct iovec parts[] = { { bytes, first }, { NULL, 0 }, { bytes + first, size - first } };

	if (has(step, "recvmsg") || has(step, "recvmmsg")) {
		transfer->flags = flags;
		return receive_message(step, transfer, parts, ARRAY_SIZE(parts));
	}
	if (has(step, "recvfrom"))
		return RESULT(recvfrom(fd, bytes, size, flags, transfer->name,
				       transfer->name ? &transfer->name_size : NULL));
	transfer->name_size = 0;
	if (has(step, "read"))
		return RESULT(read(fd, bytes, size));
	if (has(step, "read-chk"))
		return RESULT(__read_chk(fd, bytes, size, size));
	if (has(step, "readv"))
		return RESULT(readv(fd, parts, ARRAY_SIZE(parts)));
	if (has(step, "preadv2"))
		return RESULT(preadv2(fd, parts, ARRAY_SIZE(parts), -1, 0));
	if (has(step, "syscall"))
		return RESULT(syscall(SYS_read, fd, bytes, size));
	if (has(step, "recv-chk"))
		return RESULT(__recv_chk(fd, bytes, size, size, flags));
	if (has(step, "bad-count"))
		return RESULT(readv(fd, parts, bad_count));
	if (has(step, "bad-vector"))
		return RESULT(readv(fd, bad_pointer, 2));
	if (has(step, "bad-message"))
		return RESULT(recvmsg(fd, bad_pointer, flags));
	return RESULT(recv(fd, bytes, size, flags));
}

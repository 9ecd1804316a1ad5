// SPDX-License-Identifier: MIT
/* Steps that close, duplicate or ask about a socket of either kind. */
#include <linux/sockios.h>

#include "program.h"

void open_slot(struct slot *slot, int fd)
{
	slot->is_open = true;
	slot->is_blocking = false;
	slot->fd = slot->watched_fd = fd;
	slot->alias = -1;
	slot->events = 0;
	watch(slot, POLLIN, 0);
	observe(" fd=%d", fd);
}

static void close_alias(struct slot *slot)
{
	if (slot->alias >= 0)
		close(slot->alias);
	slot->alias = -1;
}

void close_slot(struct slot *slot)
{
	if (!slot->is_open)
		return;
	slot->is_open = false;
	close_alias(slot);
	close(slot->fd);
}

/* The file takes the number that a socket had, and must get what is written to it. */
static void write_to_reused_number(int fd)
{
	char bytes[16];
	long size;

	observe(" fd=%d", fd);
	observe_result("written", RESULT(write(fd, "a file's", 8)));
	size = sys(SYS_pread64, fd, bytes, sizeof(bytes), 0);
	observe(" stored=%x", digest(bytes, size));
	observe_result("read", RESULT(read(fd, bytes, sizeof(bytes))));
	close(fd);
}

static int open_scratch_file(void)
{
	return MUST(open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0666));
}

/* close SLOT [close-range|fclose|syscall|dup2] [reuse] */
bool do_close(const struct step *step)
{
	int fd = step->slot->fd;

	step->slot->is_open = false;
	close_alias(step->slot);
	if (has(step, "dup2")) {
		int file = open_scratch_file();

		observe_result("result", RESULT(dup2(file, fd)));
		close(file);
		write_to_reused_number(fd);
		return true;
	}
	if (has(step, "close-range"))
		observe_result("result", RESULT(close_range(fd, fd, 0)));
	else if (has(step, "fclose"))
		observe_result("result", RESULT(fclose(fdopen(fd, "w"))));
	else if (has(step, "syscall"))
		observe_result("result", RESULT(syscall(SYS_close, fd)));
	else
		observe_result("result", RESULT(close(fd)));
	observe_result("again", RESULT(write(fd, "x", 1)));
	if (has(step, "reuse"))
		write_to_reused_number(open_scratch_file());
	return true;
}

static int pass_to_self(int fd)
{
	struct rights rights;
	int pair[2], *passed = rights_init(&rights, fd, 0);

	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
	MUST(sendmsg(pair[0], &rights.message, 0));
	MUST(recvmsg(pair[1], &rights.message, 0));
	close(pair[0]);
	close(pair[1]);
	return *passed;
}

/* dup SLOT [fcntl|dup3|rights] */
bool do_dup(const struct step *step)
{
	struct slot *slot = step->slot;

	if (slot->alias >= 0)
		return false;
	if (has(step, "fcntl"))
		slot->alias = fcntl(slot->fd, F_DUPFD, 100);
	else if (has(step, "dup3"))
		slot->alias = dup3(slot->fd, 150 + (int)step->numbers[0], 0);
	else if (has(step, "rights"))
		slot->alias = pass_to_self(slot->fd);
	else
		slot->alias = dup(slot->fd);
	observe(" fd=%ld", MUST(slot->alias));
	return true;
}

/* swap SLOT: later steps use the other descriptor of the two. */
bool do_swap(const struct step *step)
{
	int alias = step->slot->alias;

	if (alias < 0)
		return false;
	step->slot->alias = step->slot->fd;
	step->slot->fd = alias;
	return true;
}

/* blocking SLOT 0|1 [ioctl] */
bool do_blocking(const struct step *step)
{
	bool blocks = step->slot->is_blocking = step->numbers[1];

	if (has(step, "ioctl"))
		MUST(ioctl(step->slot->fd, FIONBIO, &(int){ !blocks }));
	else
		MUST(fcntl(step->slot->fd, F_SETFL, blocks ? 0 : O_NONBLOCK));
	return true;
}

/* query SLOT error|cork|nodelay|unread|mark|flags */
bool do_query(const struct step *step)
{
	int fd = step->slot->fd, value = 0, result;
	socklen_t size = sizeof(value);

	if (has(step, "error"))
		result = getsockopt(fd, SOL_SOCKET, SO_ERROR, &value, &size);
	else if (has(step, "cork"))
		result = getsockopt(fd, IPPROTO_TCP, TCP_CORK, &value, &size);
	else if (has(step, "nodelay"))
		result = getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &value, &size);
	else if (has(step, "unread"))
		result = ioctl(fd, FIONREAD, &value);
	else if (has(step, "mark"))
		result = value = sockatmark(fd);
	else
		result = value = fcntl(fd, F_GETFL);
	observe_result("result", result < 0 ? -errno : has(step, "error") ? -value : value);
	return true;
}

// SPDX-License-Identifier: MIT
/* Steps on a regular file. Changes come by inline syscalls, as if from another process. */
#include <sys/uio.h>

#include "../ring.h"
#include "program.h"

#define FILE_SIZE 200000

static void name_file(char name[static 8], long number)
{
	snprintf(name, 8, "file%ld", number % 2);
}

/* Returns a descriptor that the library has not heard of. */
static long open_unseen(long number)
{
	char name[8];
	long fd;

	name_file(name, number);
	fd = sys(SYS_openat, AT_FDCWD, name, O_RDWR | O_CREAT | O_EXCL, 0666);
	if (fd < 0)
		return MUST(sys(SYS_openat, AT_FDCWD, name, O_RDWR));
	MUST(sys(SYS_write, fd, state->text + number % 2 * 1000, FILE_SIZE));
	return fd;
}

/* With no syscall after the kernel's thread has done it. Returns false if there is no io_uring. */
static bool reopen_by_ring(const char *name, int flags)
{
	struct ring ring;

	ring_open(&ring, IORING_SETUP_SQPOLL);
	if (ring.fd < 0)
		return false;
	move_descriptor(ring.fd, RING_FD);
	ring.fd = RING_FD;
	ring_push(&ring,
		  (struct io_uring_sqe){ IORING_OP_CLOSE, IOSQE_IO_LINK | IOSQE_CQE_SKIP_SUCCESS,
					 .fd = state->file });
	ring_push(&ring, (struct io_uring_sqe){ IORING_OP_OPENAT, .fd = AT_FDCWD,
						.addr = (uintptr_t)name, .open_flags = flags });
	state->file = MUST(ring_finish(&ring));
	return true;
}

/* file-open FILE [dup2|unseen|ring] [write-only]: it takes the number of the file before it. */
bool do_file_open(const struct step *step)
{
	int old = state->file, flags = has(step, "write-only") ? O_WRONLY : O_RDONLY;
	char name[8];

	sys(SYS_close, open_unseen(step->numbers[0]));
	name_file(name, step->numbers[0]);
	if (old && has(step, "ring")) {
		if (!reopen_by_ring(name, flags))
			return false;
	} else if (old && has(step, "unseen")) {
		move_descriptor(sys(SYS_openat, AT_FDCWD, name, flags), old);
	} else if (old && has(step, "dup2")) {
		int fd = MUST(open(name, flags));

		MUST(dup2(fd, old));
		close(fd);
	} else {
		if (old)
			close(old);
		state->file = MUST(open(name, flags));
	}
	observe(" fd=%d", state->file);
	return true;
}

/* pread OFFSET SIZE TIMES [preadv] [negative] [BUFFER]: each time is a byte further on. */
bool do_pread(const struct step *step)
{
	size_t size = MIN(step->numbers[1], LONGEST_TRANSFER);
	char *bytes = choose_buffer(step, input, 0, true);
	struct iovec parts[] = { { bytes, size / 3 }, { bytes + size / 3, size - size / 3 } };
	bool is_vectored = has(step, "preadv");
	off_t offset = has(step, "negative") ? -1 - step->numbers[0] : step->numbers[0];
	uint32_t hash = 0;
	long result = 0;

	if (!state->file)
		return false;
	for (long i = 0; i < (step->numbers[2] ?: 1); i++) {
		begin_call();
		result = RESULT(is_vectored ? preadv(state->file, parts, 2, offset + i)
					    : pread(state->file, bytes, size, offset + i));
		end_call(BYPASSED_PREAD, result);
		hash = hash * 31 + digest(bytes, result) + result;
	}
	observe_result("result", result);
	observe(" digest=%x", hash);
	return true;
}

/* file-change FILE OFFSET SIZE overwrite|truncate|punch|unlink */
bool do_file_change(const struct step *step)
{
	long fd = open_unseen(step->numbers[0]), offset = step->numbers[1];
	long size = MIN(step->numbers[2], LONGEST_TRANSFER), result;
	char name[8];

	name_file(name, step->numbers[0]);
	if (has(step, "truncate"))
		result = sys(SYS_ftruncate, fd, offset);
	else if (has(step, "punch"))
		result = sys(SYS_fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
			     size);
	else if (has(step, "unlink"))
		result = sys(SYS_unlinkat, AT_FDCWD, name, 0);
	else
		result = sys(SYS_pwrite64, fd, state->text + state->next_step % TEXT_PERIOD, size,
			     offset);
	sys(SYS_close, fd);
	observe_result("result", result);
	return true;
}

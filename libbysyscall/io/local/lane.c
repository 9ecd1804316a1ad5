// SPDX-License-Identifier: MIT
/* One direction's shared memory: its writer, and its reader. */
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "internal.h"

#define CURSOR(state, tail) ((uint64_t)(state) << 32 | (uint32_t)(tail))

long lane_create(void)
{
	struct rlimit limit = { 0 };
	long fd;

	/* To pass this limit would raise SIGXFSZ. */
	sys(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (limit.rlim_cur < sizeof(struct lane))
		return -EFBIG;
	fd = sys(SYS_memfd_create, "bysyscall-lane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && !sys(SYS_ftruncate, fd, sizeof(struct lane)))
		sys(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
	return fd;
}

/* A file that shrinks, or lacks a huge page, would give us SIGBUS. */
struct lane *lane_map(int fd)
{
	const long seals = sys(SYS_fcntl, fd, F_GET_SEALS);
	struct statfs system = { 0 };
	struct stat file = { 0 };
	long address;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || sys(SYS_fstatfs, fd, &system) ||
	    system.f_type != TMPFS_MAGIC || sys(SYS_fstat, fd, &file) ||
	    file.st_size != sizeof(struct lane))
		return NULL;
	address =
		sys(SYS_mmap, NULL, sizeof(struct lane), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (sys_failed(address))
		return NULL;
	sys(SYS_madvise, address, sizeof(struct lane), MADV_DONTFORK);
	return (struct lane *)address;
}

void lane_unmap(struct lane *lane)
{
	if (lane)
		sys(SYS_munmap, lane, sizeof(*lane));
}

static struct run run_of(uint64_t cursor, uint32_t head)
{
	const uint32_t size = head - (uint32_t)cursor;

	return (struct run){ cursor >> 32, cursor, size <= LANE_BYTES ? size : 0 };
}

static uint32_t overhang(uint32_t start, uint32_t size)
{
	const uint32_t end = start % LANE_BYTES + size;

	return end > LANE_BYTES ? end - LANE_BYTES : 0;
}

const char *lane_bytes(struct lane *lane, struct run run)
{
	if (overhang(run.tail, run.size))
		memcpy(lane->bytes + LANE_BYTES, lane->bytes, overhang(run.tail, run.size));
	return lane->bytes + run.tail % LANE_BYTES;
}

bool outlet_open(struct outlet *outlet, int fd)
{
	uint64_t invitation = __atomic_load_n(&outlet->lane->invitation, __ATOMIC_ACQUIRE);

	if (!invitation || invitation == outlet->invitation)
		return false;
	outlet->invitation = invitation;
	outlet->is_open = outlet->transport->is_output_read(fd, invitation) &&
			  __atomic_compare_exchange_n(&outlet->lane->invitation, &invitation, 0,
						      false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	if (outlet->is_open)
		STORE(outlet->lane->cursor, CURSOR(LANE_OPEN, outlet->head));
	return outlet->is_open;
}

struct run outlet_unread(const struct outlet *outlet)
{
	return outlet->is_open ? run_of(__atomic_load_n(&outlet->lane->cursor, __ATOMIC_ACQUIRE),
					outlet->head)
			       : (struct run){ LANE_CLOSED, 0, 0 };
}

char *outlet_reserve(struct outlet *outlet, size_t size)
{
	if (size > LANE_BYTES - (outlet->head - outlet->tail))
		outlet->tail = outlet->head - outlet_unread(outlet).size;
	return size <= LANE_BYTES - (outlet->head - outlet->tail)
		       ? outlet->lane->bytes + outlet->head % LANE_BYTES
		       : NULL;
}

/* The reader sets its flags and then reads the head, so one of us sees the other. */
bool outlet_commit(struct outlet *outlet, uint32_t size)
{
	struct lane *lane = outlet->lane;

	if (overhang(outlet->head, size))
		memcpy(lane->bytes, lane->bytes + LANE_BYTES, overhang(outlet->head, size));
	outlet->head += size;
	__atomic_store_n(&lane->head, outlet->head, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&lane->is_armed, __ATOMIC_SEQ_CST) &&
	       __atomic_exchange_n(&lane->is_armed, false, __ATOMIC_SEQ_CST);
}

/* An addition, since a peer could make a compare-and-swap fail for ever. */
struct run outlet_take_back(struct outlet *outlet)
{
	outlet->is_open = false;
	return run_of(__atomic_fetch_add(&outlet->lane->cursor, CURSOR(LANE_TAKEN - LANE_OPEN, 0),
					 __ATOMIC_SEQ_CST),
		      outlet->head);
}

void outlet_note_resent(struct outlet *outlet)
{
	__atomic_store_n(&outlet->lane->resent, outlet->head, __ATOMIC_RELEASE);
}

static void inlet_close(struct inlet *inlet)
{
	STORE(inlet->lane->cursor, CURSOR(LANE_CLOSED, 0));
	inlet->promised = 0;
}

struct run inlet_unread(struct inlet *inlet, int fd)
{
	const uint32_t head = __atomic_load_n(&inlet->lane->head, __ATOMIC_SEQ_CST);
	const struct run run =
		run_of(__atomic_load_n(&inlet->lane->cursor, __ATOMIC_SEQ_CST), head);

	if (likely(run.state == LANE_OPEN))
		return run;
	if (run.state != LANE_TAKEN || !run.size)
		return (struct run){ LANE_CLOSED, 0, 0 };
	if (!inlet->transport->has_more_input(
		    fd, inlet->received,
		    __atomic_load_n(&inlet->lane->resent, __ATOMIC_ACQUIRE) == head))
		return run;
	inlet_close(inlet);
	return (struct run){ LANE_CLOSED, run.tail, queued_input(fd) };
}

bool inlet_consume(struct inlet *inlet, struct run run, uint32_t size)
{
	if (!__atomic_compare_exchange_n(
		    &inlet->lane->cursor, &(uint64_t){ CURSOR(LANE_OPEN, run.tail) },
		    CURSOR(LANE_OPEN, run.tail + size), false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		return false;
	inlet->promised -= size < inlet->promised ? size : inlet->promised;
	return true;
}

/* The count comes first, so that it holds nothing that is still unread. */
static uint64_t next_invitation(struct inlet *inlet, int fd)
{
	if (run_of(LOAD(inlet->lane->cursor), 0).state == LANE_OPEN)
		return 0;
	inlet_close(inlet);
	inlet->received = inlet->transport->count_input(fd, inlet->received);
	return queued_input(fd) ? 0 : inlet->received;
}

/* With the invitation in our hands the lane cannot open, so bytes that come are not older than it.
 */
long inlet_read_socket(struct inlet *inlet, struct transfer *transfer)
{
	uint64_t invitation = __atomic_exchange_n(&inlet->lane->invitation, 0, __ATOMIC_SEQ_CST);
	const long result = transfer_receive(transfer, MSG_DONTWAIT);

	if (result > 0 && !(transfer->flags & MSG_PEEK))
		invitation = next_invitation(inlet, transfer->fd);
	__atomic_store_n(&inlet->lane->invitation, invitation, __ATOMIC_RELEASE);
	return result;
}

bool inlet_outlives_socket(struct inlet *inlet, int fd)
{
	const struct run run = inlet_unread(inlet, fd);

	inlet->promised = 0;
	if (!run.size || run.state == LANE_CLOSED)
		return false;
	STORE(inlet->lane->cursor, CURSOR(LANE_OPEN, run.tail));
	return true;
}

// SPDX-License-Identifier: MIT
/* One direction's shared memory: its writer, and its reader. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "internal.h"

/* TCP's states ESTABLISHED, FIN_WAIT1 and FIN_WAIT2. libc's header has an older tcp_info. */
#define BEFORE_PEERS_FIN (1 << 1 | 1 << 4 | 1 << 5)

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

uint32_t queued_input(int fd)
{
	int queued = 0;

	sys(SYS_ioctl, fd, SIOCINQ, &queued);
	return queued;
}

static struct tcp_info counts_of(int fd)
{
	struct tcp_info info = { 0 };

	sys(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info;
}

uint64_t mean_packet_size(int fd)
{
	const struct tcp_info info = counts_of(fd);

	return (info.tcpi_bytes_sent + info.tcpi_bytes_received) /
	       (1ULL + info.tcpi_data_segs_out + info.tcpi_data_segs_in);
}

/*
 * The first count is short after a retransmission that found no memory. The second never is, but
 * it includes the SYN at the end that connected.
 */
static bool has_written_only(int fd, uint64_t bytes)
{
	int unacknowledged = 0;
	struct tcp_info info;

	sys(SYS_ioctl, fd, SIOCOUTQ, &unacknowledged);
	info = counts_of(fd);
	return info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes == bytes &&
	       info.tcpi_bytes_acked + unacknowledged <= bytes + 1;
}

bool outlet_open(struct outlet *outlet, int fd)
{
	const uint64_t consumed = __atomic_load_n(&outlet->lane->consumed, __ATOMIC_ACQUIRE);

	if (consumed == outlet->consumed)
		return false;
	outlet->consumed = consumed;
	outlet->is_open = has_written_only(fd, consumed);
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

static void inlet_close(struct inlet *inlet)
{
	STORE(inlet->lane->cursor, CURSOR(LANE_CLOSED, 0));
	inlet->promised = 0;
}

/* The count includes a FIN. Whoever has read the bytes, it was not necessarily through us. */
static bool has_received_more(const struct inlet *inlet, int fd)
{
	const struct tcp_info info = counts_of(fd);

	return info.tcpi_bytes_received - inlet->received >
	       !(1 << info.tcpi_state & BEFORE_PEERS_FIN);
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
	if (!has_received_more(inlet, fd))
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
void inlet_invite(struct inlet *inlet, int fd)
{
	if (run_of(LOAD(inlet->lane->cursor), 0).state == LANE_OPEN)
		return;
	inlet_close(inlet);
	inlet->received = counts_of(fd).tcpi_bytes_received;
	if (!queued_input(fd))
		__atomic_store_n(&inlet->lane->consumed, inlet->received, __ATOMIC_RELEASE);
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

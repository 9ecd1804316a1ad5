// SPDX-License-Identifier: MIT
/*
 * The process takes no lock to connect, and keeps nothing but the mapping. So a child that is
 * forked at any moment is either connected, or as free to connect as its parent was.
 */
#include "connect.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <time.h>

#include "core/options.h"
#include "core/seccomp/seccomp.h"
#include "signal_mask.h"

/* About as long as a broker takes that is running. To sleep would add half as much again. */
#define EAGER_TRIES 128
/* The daemon renews our timeout while the broker is serving others. */
#define MOST_WAITS 10

/* One word, so that a slot cannot be unmapped while a thread takes it. */
static union extent {
	struct {
		__u32 used, mapped; /* slots */
	};
	uint64_t whole;
} extent;
static __u32 slot_limit;

static size_t table_size(__u32 slots)
{
	return sizeof(struct table) + slots * sizeof(struct slot);
}

/* Returns the descriptor, or -EAGAIN if the broker has yet to answer. */
static long receive_table(long socket)
{
	union {
		struct cmsghdr header;
		int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
	} control = { .words = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	long length = sys(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);

	/* If the broker sends and hangs up during a try, the kernel reports only the end. */
	message.msg_controllen = sizeof(control);
	length = length ?: sys(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
	if (length == -EAGAIN)
		return length;
	/* A security module drops a descriptor just as a full table does. */
	return control.header.cmsg_len == CMSG_LEN(sizeof(int))
		       ? control.words[CMSG_LEN(0) / sizeof(int)]
		       : -EACCES;
}

static long await_table(long socket, __u32 timeout_ms)
{
	long fd = -EAGAIN;

	for (int tries = 0; fd == -EAGAIN && tries < EAGER_TRIES; tries++)
		fd = receive_table(socket);
	for (int waits = 0; fd == -EAGAIN && timeout_ms && waits < MOST_WAITS; waits++) {
		struct timespec left = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
		struct connect_query again = { .has_waited = true };

		while (sys(SYS_ppoll, &((struct pollfd){ (int)socket, POLLIN, 0 }), 1, &left) ==
		       -EINTR)
			continue;
		fd = receive_table(socket);
		timeout_ms = fd != -EAGAIN || query_daemon(&again) ? 0 : again.timeout_ms;
	}
	return fd;
}

static enum reason ask_broker(__u32 timeout_ms, long *fd)
{
	static const struct sockaddr_un address = { AF_UNIX, BROKER_SOCKET };
	const long socket = sys(SYS_socket, AF_UNIX, BROKER_SOCKET_TYPE);

	if (socket < 0)
		return reason_for_error(socket);
	*fd = sys(SYS_connect, socket, &address, sizeof(address))
		      ?: await_table(socket, timeout_ms);
	sys(SYS_close, socket);
	if (*fd >= 0)
		return REASON_NONE;
	if (*fd == -EAGAIN)
		return REASON_SLOW_BROKER;
	return *fd == -EACCES || *fd == -EPERM ? REASON_NO_GRANT : REASON_NO_BROKER;
}

static enum reason open_table(const struct connect_query *query, long *fd)
{
	const union bpf_attr pin = { .pathname = (uintptr_t)PUBLIC_TABLE };

	if (!query->is_tenant && !(query->refused & NEED_PIN)) {
		*fd = sys(SYS_bpf, BPF_OBJ_GET, &pin, offsetof(union bpf_attr, file_flags));
		if (*fd >= 0)
			return REASON_NONE;
	}
	return query->refused & NEED_BROKER ? REASON_NO_MEANS : ask_broker(query->timeout_ms, fd);
}

static enum reason map_table(const struct connect_query *query, long fd)
{
	const __u32 slots = query->slots < slot_limit ? query->slots : slot_limit;
	const size_t size = table_size(slots);
	const long address = sys(SYS_mmap, NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	const struct table *none = NULL;

	sys(SYS_close, fd);
	if (sys_failed(address))
		return reason_for_error(address);
	if (sys(SYS_madvise, &process, sizeof(process), MADV_WIPEONFORK) ||
	    !__atomic_compare_exchange_n(&table, &none, (const struct table *)address, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		sys(SYS_munmap, address, size);
	if (!LOAD(table))
		return REASON_NO_RESOURCES;
	__atomic_compare_exchange_n(&extent.whole, &(uint64_t){ 0 },
				    (union extent){ .mapped = slots }.whole, false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	return REASON_NONE;
}

/* With no daemon to tell us, only the socket modes have anything to switch. */
static uint64_t ask_for_bequest(void)
{
	struct rlimit limit = { 0 };

	if (seccomp_wanted & IO_NEEDS && !seccomp_is_inherited && !options.allow_seccomp)
		sys(SYS_prlimit64, 0, RLIMIT_LOCKS, NULL, &limit);
	return limit.rlim_cur;
}

/* At the start there are no signal handlers, which could jump away from an open descriptor. */
static enum reason connect_now(bool is_deferred)
{
	struct connect_query query = { .wanted = CONNECT_NEEDS | seccomp_wanted };
	const long result = query_daemon(&query);
	enum reason failure;
	uint64_t mask;
	long fd = -1;

	seccomp_note_inherited(result ? NULL : &query);
	switches_inherit(result ? ask_for_bequest() : query.bequest);
	if (result)
		return result < 0 ? reason_for_error(result) : (enum reason)result;
	if (query.refused & (NEED_ENROL | NEED_TABLE))
		return REASON_NO_MEANS;
	mask = is_deferred ? signals_block(ASYNC_SIGNALS) : 0;
	failure = open_table(&query, &fd) ?: map_table(&query, fd);
	if (is_deferred)
		signals_restore(mask);
	return failure;
}

/* The I/O modes must know of an inherited filter before the program runs. */
void connect_at_start(__u32 most_slots)
{
	slot_limit = most_slots;
	seccomp_wanted = io_needs() | (monitor.has_stats ? NEED_OPEN | NEED_REPORT : 0);
	__atomic_store_n(&connection,
			 options.waits_until_hot && !seccomp_wanted ? REASON_NOT_HOT
								    : connect_now(false),
			 __ATOMIC_RELEASE);
	if (connection != REASON_NOT_HOT)
		monitor.why_unconnected = reason_text(connection);
}

enum reason connect_if_deferred(void)
{
	enum reason state = __atomic_load_n(&connection, __ATOMIC_ACQUIRE);

	if (state == REASON_NOT_HOT)
		__atomic_compare_exchange_n(&connection, &state, connect_now(true), false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	return __atomic_load_n(&connection, __ATOMIC_ACQUIRE);
}

const struct slot *table_slot(__u32 index)
{
	union extent seen = { .whole = LOAD(extent.whole) };

	while (index >= seen.used && index < seen.mapped &&
	       !__atomic_compare_exchange_n(&extent.whole, &seen.whole,
					    (union extent){ { index + 1, seen.mapped } }.whole,
					    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
	return index < seen.mapped ? &table->slots[index] : NULL;
}

bool table_shrink(void)
{
	union extent seen = { .whole = LOAD(extent.whole) };
	const __u32 kept = (seen.used / CHUNK_SLOTS + 1) * CHUNK_SLOTS;

	return kept < seen.mapped &&
	       __atomic_compare_exchange_n(&extent.whole, &seen.whole,
					   (union extent){ { seen.used, kept } }.whole, false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
	       !sys(SYS_munmap, &table->slots[kept], table_size(seen.mapped) - table_size(kept));
}

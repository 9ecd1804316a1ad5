/* SPDX-License-Identifier: MIT */
/*
 * The socket modes. Each thread that runs an event loop has a queue, and each socket that we manage
 * belongs to one such loop. docs/io.md says why nothing is lost.
 */
#ifndef BYSYSCALL_IO_SOCKETS_H
#define BYSYSCALL_IO_SOCKETS_H

#include <bysyscall/batch.h>
#include <errno.h>
#include <liburing.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "io.h"

#pragma GCC visibility push(hidden)

#define MOST_SOCKETS 65536
#define MOST_LOOPS 64
#define MOST_READ_AHEAD 16
#define MOST_INBOXES 128 /* the rest are for bequests */
#define DATAGRAMS_AT_ONCE 32
#define QUEUE_LENGTH 128
#define QUEUE_BYTES (256 * 1024)
#define LONGEST_QUEUED 16384
#define PEEK_SIZE 2048

#define NO_CREDIT (-1) /* for good */

/* With fewer sockets ready, a submission costs more than it saves. */
#define BUSY_TURN 4

enum standing {
	STANDING_UNKNOWN,
	STANDING_OWN, /* made by this process, and shared with no other descriptor */
	STANDING_STREAM,
	STANDING_DATAGRAM,
	STANDING_FILE,
	STANDING_PLAIN,
};

struct socket {
	struct loop *loop;
	int error;	     /* that came too late for its own call */
	int credit;	     /* bytes that the kernel is sure to take */
	unsigned int streak; /* datagrams that have come with no wait between them */
	uint8_t lull;	     /* reads to leave to the kernel */
	uint8_t standing;
	int8_t calls_seen;
	uint8_t entry, peek; /* in its loop, plus one */
	bool is_nonblocking, is_read;
	bool will_hear_of_end;	   /* from its next wait, should the peer have closed */
	bool is_corked, owns_cork; /* as the program believes; the kernel's cork is off */
	bool is_unpushed;	   /* the kernel holds bytes that the cork's removal must push */
	bool has_pushed, is_split; /* under this cork, as sendfile() does; and more has followed */
	bool is_udp, has_sent, has_no_segmentation, error_is_for_sender;
	bool is_unshared, has_read_ahead;
	bool is_known_stream;
	bool follows_long_write;
};

struct interest {
	int epoll; /* plus one */
	struct epoll_event event;
	bool is_armed;
};

/* Kept across fork, as the kernel keeps it. */
struct registration {
	/* A second epoll tangles it, but must still hear of what is in the inbox. */
	struct interest first, latest;
	struct inbox *inbox;
	const void *waiter; /* the marker of the one thread that waits for it */
	bool is_tangled;    /* in ways that we do not follow */
	bool is_epoll;
};

struct entry {
	int fd;
	unsigned int start, size, done;
	bool is_datagram;
	socklen_t name_size;
	struct sockaddr_in6 name;
	/* Of the calls in it, if the program has asked for them. */
	struct bysyscall_result *results;
	unsigned int result_count;
};

/* Input that the kernel still holds. What the program has read is taken out at the next flush. */
struct peek {
	int fd;
	unsigned int size, consumed, done;
	bool may_say_empty; /* once: whatever came after it, the program's next wait will report */
	char bytes[PEEK_SIZE];
};

struct loop {
	const void *owner, *holder; /* thread markers: of who runs it, and who has it locked */
	bool is_dirty, is_busy, wants_to_hold, has_ring, has_tried_ring;
	unsigned int turn, turn_at_tick, burst_events;
	uint64_t burst_start;
	/* Descriptors, plus one: one sent with MSG_MORE, and the last if it began a response. */
	int held, header;
	int confidence; /* that a body follows a header */
	unsigned int entry_count, peek_count, used;
	struct io_uring ring;
	struct entry entries[QUEUE_LENGTH];
	struct peek peeks[QUEUE_LENGTH];
	char bytes[QUEUE_BYTES];
};

/* Wiped by fork, however it is made: a child has nothing queued, and knows no socket. */
struct shared {
	bool has_watchdog;
	int watchdog_id;
	struct socket sockets[MOST_SOCKETS];
	struct loop loops[MOST_LOOPS];
};

extern struct shared *shared;
extern bool has_stopped;
extern THREAD_LOCAL struct loop *thread_loop;

/* Tells threads apart. */
#define MARKER ((const void *)&thread_loop)

static inline void raise_limit(unsigned int *limit, unsigned int value)
{
	unsigned int seen = LOAD(*limit);

	while (seen < value && !__atomic_compare_exchange_n(limit, &seen, value, true,
							    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		continue;
}

/* Or -1. */
static inline int option_of(int fd, int level, int name)
{
	socklen_t size = sizeof(int);
	int value = 0;

	return sys(SYS_getsockopt, fd, level, name, &value, &size) ? -1 : value;
}

static inline ssize_t with_errno(long result)
{
	if (!sys_failed(result))
		return result;
	errno = (int)-result;
	return -1;
}

/* So that no handler finds a transfer half done. Returns the mask to restore. */
static inline uint64_t block_signals(void)
{
	const uint64_t blocked = ~(FAULT_SIGNALS | 1ULL << (SIGSYS - 1));
	uint64_t mask = 0;

	sys(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &mask, sizeof(mask));
	return mask;
}

static inline void restore_signals(uint64_t mask)
{
	sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

/* loops.c */
/* This thread's, if it has one. */
static inline struct loop *loop_own(void)
{
	return thread_loop && thread_loop->owner == MARKER ? thread_loop : NULL;
}

struct loop *loop_create(void);
/* Returns false to a signal handler whose thread holds it already. That may flush, and no more. */
bool loop_lock(struct loop *loop);
void loop_unlock(struct loop *loop, bool locked);
void loop_settle(struct loop *loop);
/* For the watchdog, which would take the CPU from a long sendfile() by waiting for it. */
void loop_settle_unless_in_use(struct loop *loop);
/* Waits for whatever is being done under a lock just now. */
void loops_synchronise(void);

/* watchdog.c */
/* Whether something may be held back: if so, the watchdog will send it should the thread not. */
bool loop_may_hold(struct loop *loop);
struct loop *loop_begin_turn(int ready, bool may_be_in_handler);
bool may_use_new_syscalls(void);
void watchdog_await_end(void);

/* queue.c. All need the lock. */
/* Only without @is_nested is the queue emptied for reuse. */
void queue_flush(struct loop *loop, bool is_nested);
bool queue_has_ring(struct loop *loop);
/* Room for @size more bytes for @fd. They count once queue_commit() has been called. */
char *queue_reserve(struct loop *loop, int fd, size_t size, bool is_datagram);
struct entry *queue_commit(struct loop *loop, int fd, size_t size, const struct msghdr *datagram);
void queue_peek(struct loop *loop, const int *fds, int count);
void peek_drop(struct peek *peek);
void gather(char *into, const struct msghdr *message);
size_t scatter(const struct msghdr *message, const char *from, size_t size);
/* SIZE_MAX for a list that only the kernel should judge. */
size_t message_size(const struct msghdr *message);

/* sockets.c */
/* Returns the socket if this thread's loop manages it. If not, the call may go to the kernel. */
struct socket *socket_claim(int fd);
void socket_created(int fd, bool is_nonblocking, bool is_accepted);
bool socket_take_error(int fd, ssize_t *result);
/* From another process or image. */
void socket_arrived(unsigned int fd);
void sockets_raise_limit(unsigned int fd);

/* controls.c */
bool has_awkward_option(int fd, bool is_udp);

/* streams.c, datagrams.c and segments.c. Those that return false leave the call to the kernel. */
bool stream_send(struct socket *socket, int fd, const struct msghdr *message, int flags,
		 ssize_t *result);
bool stream_send_file(struct socket *socket, int fd, int file, off_t *offset, size_t size,
		      ssize_t *result);
bool stream_receive(struct socket *socket, struct msghdr *message, int flags, ssize_t *result);
bool stream_set_cork(struct socket *socket, int fd, bool on);
void stream_turn_ends(struct loop *loop);

bool datagram_send(struct socket *socket, int fd, const struct msghdr *message, int flags,
		   ssize_t *result);
bool datagram_receive(struct socket *socket, int fd, struct msghdr *message, int flags,
		      ssize_t *result);
void datagrams_flush(struct loop *loop);

bool segment_send(int fd, const struct msghdr *message, int flags, ssize_t *result);
void segment_record(struct entry *entry, long result);

/* inbox.c */
bool inbox_take(int fd, struct msghdr *message, int flags, ssize_t *result);
/* None from this index up has been used. */
int inboxes_limit(void);
/* The descriptor of an inbox that holds something, or -1. */
int inbox_waiting(int index);
bool inbox_next_size(int fd, int *size);
void inbox_close(struct inbox *inbox);

/* bequests.c */
/* Ends the reading ahead, and leaves what is unread to all who hold the socket. */
void bequeath(int fd, bool by_exec);
void inherit(int fd);
void inherit_as_duplicate(int fd, int copy);

/* registrations.c */
extern struct registration registrations[MOST_SOCKETS];
/* Or NULL. */
struct interest *interest_of(int fd, int epoll);
/* The descriptor that @epoll reports with this data, or -1 if we cannot tell. */
int registered_descriptor(int epoll, uint64_t data);
void registration_closing(unsigned int fd);
/* This thread may sleep until @fd is readable. */
void note_waiter(int fd);
/* Whether we will see every wait for @fd begin, and so can end it. */
bool are_waits_seen(int fd);

#pragma GCC visibility pop

#endif

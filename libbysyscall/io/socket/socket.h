/* SPDX-License-Identifier: MIT */
/*
 * What the socket modes are built on.
 *
 * A thread that runs an event loop has a loop, with a queue. A managed socket belongs to one loop
 * and to one mode. Only that thread gets the socket and appends to the queue, but any thread, or
 * a signal handler, may release the socket or flush the queue. So an append ends with a commit,
 * which fails if either has happened meanwhile, and the call then goes to the kernel.
 *
 * Nobody waits for a socket. The one lock that is waited for, the queue's, is held only during a
 * flush, with signals deferred. Fork zeroes all of this, and so fails the child's commit too.
 */
#ifndef BYSYSCALL_IO_SOCKET_H
#define BYSYSCALL_IO_SOCKET_H

#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

#include "io/signals.h"

#pragma GCC visibility push(hidden)

static inline void raise_limit(int *limit, int value)
{
	int seen = LOAD(*limit);

	while (seen < value && !__atomic_compare_exchange_n(limit, &seen, value, true,
							    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		continue;
}

/* transfer.c: a read or a write, however the program spelled it. */
#define UNKNOWN_SIZE SIZE_MAX

struct transfer {
	int fd, flags;
	struct msghdr message;
	/* UNKNOWN_SIZE if only the kernel should judge the arguments. */
	size_t size;
	bool is_measured;
	bool reports_flags; /* as recvmsg() does */
	bool is_read;	    /* which, unlike recv(), takes no datagram into an empty buffer */
	bool is_readable;   /* in the local mode, whose wait has found the socket readable */
	/* For sendfile(), in place of the message. */
	bool is_from_file;
	int file;
	off_t *offset;
	long result; /* as a syscall's */
};

void transfer_measure(struct transfer *transfer);
/* These fail where the kernel would give EFAULT. */
bool transfer_gather(struct transfer *transfer, char *into);
bool transfer_scatter(const struct transfer *transfer, const char *from, size_t size);
/* These make the syscall, with more flags. */
long transfer_send(const struct transfer *transfer, int flags);
long transfer_receive(struct transfer *transfer, int flags);

/* ring.c: many sends and receives in one syscall. */
#define MOST_REQUESTS 256

struct ring {
	struct io_uring_sqe *submissions;
	struct io_uring_cqe *completions;
	unsigned int *submission_tail, *completion_head, *completion_tail;
	void *memory;
	size_t size;
	int index;
	bool lacks_commands;
};

enum request_kind {
	REQUEST_RECEIVE,
	REQUEST_SEND,
	REQUEST_COOKIE,
};

struct request {
	int fd, flags;
	enum request_kind kind;
	struct iovec part;
	long result;
	struct msghdr message; /* a send's, which is filled in as it is made */
};

bool ring_open(struct ring *ring);
void ring_close(struct ring *ring);
/* None may block. It needs signals deferred. Without a ring, each is a syscall. */
void ring_run(struct ring *ring, struct request *requests, unsigned int count);
long request_run(struct request *request);
bool is_programs_ring(int fd);

/* queue.c */
#define QUEUE_BYTES (256 * 1024)
#define PEEK_SIZE 2048
#define MOST_LOOPS 64

struct queue;
struct entry;

/* Carries out a run of entries. It may be on the flusher's thread: no TLS, no errno, no libc. */
typedef void deliverer(struct queue *queue, struct ring *ring, const struct entry *entry,
		       const struct entry *end);

struct entry {
	deliverer *deliver;
	int fd;
	unsigned int start, size; /* of its bytes in the queue */
	union {			  /* the deliverer's */
		struct stream_entry {
			unsigned int flags, input, ports;
			int *result;
		} stream;
		struct datagram_entry {
			struct sockaddr_in6 name;
			socklen_t name_size;
			uint64_t peer;
		} datagram;
	};
};

struct queue {
	struct entry entries[MOST_REQUESTS];
	struct request requests[MOST_REQUESTS]; /* the deliverers' scratch */
	uint64_t cookies[MOST_REQUESTS];
	char bytes[QUEUE_BYTES], discarded[PEEK_SIZE];
};

/* A loop's tail counts its entries, locks it, and above that counts its flushes. */
#define TAIL_COUNT 0x1ffULL
#define TAIL_LOCKED 0x200ULL
#define TAIL_FLUSH 0x400ULL

struct loop {
	const void *owner; /* the address of that thread's own_loop */
	uint64_t tail;
	uint64_t senders;    /* a bit for each port that queued output is from; a flush clears it */
	uint64_t held_since; /* its oldest output, while the process is observed */
	struct ring ring;
} __attribute__((aligned(64)));

extern struct loop *loops;
extern THREAD_LOCAL struct loop *own_loop;
/* Faults are not blocked, and their handlers must not wait for the flush that they interrupted. */
extern THREAD_LOCAL volatile bool is_flushing;

static inline struct loop *loop_own(void)
{
	return own_loop && LOAD(own_loop->owner) == &own_loop ? own_loop : NULL;
}

/* The state of a loop's queue at one moment. */
struct queue_view {
	struct loop *loop;
	struct queue *queue;
	uint64_t tail;
};

/* Things from before a flush have an older epoch. */
static inline uint64_t view_epoch(const struct queue_view *view)
{
	return view->tail / TAIL_FLUSH;
}

static inline struct entry *view_entry(const struct queue_view *view)
{
	return &view->queue->entries[view->tail & TAIL_COUNT];
}

/* Returns false if the loop has no queue. */
bool queue_look(struct loop *loop, struct queue_view *view);
/* Returns room for the bytes of the view's entry, or NULL if there is no memory. */
char *queue_reserve(struct loop *loop, size_t size, struct queue_view *view);
bool queue_commit(const struct queue_view *view, deliverer *deliver, int fd, size_t size);
/* Flushes, and runs @then before anyone else may. */
void queue_flush_then(struct loop *loop, void (*then)(int fd), int fd);
void queue_flush(struct loop *loop);
void queue_flush_from_flusher(struct loop *loop);

/* table.c: what is known of each descriptor. */
#define MOST_SOCKETS 65536

/* Examining a socket takes a dozen syscalls, which a short life would not repay. */
#define CALLS_BEFORE_EXAMINING WARM_UP(8)
#define CALLS_BEFORE_RETRYING WARM_UP(64)

enum {
	SOCKET_LOOP = 0xff,	   /* plus one. It stays until a release has flushed. */
	SOCKET_MANAGED = 1 << 8,   /* by that loop */
	SOCKET_LOCKED = 1 << 9,	   /* between get and put */
	SOCKET_OWN = 1 << 10,	   /* this process made it */
	SOCKET_RAW = 1 << 11,	   /* a raw or packet socket that nothing has ruled out */
	SOCKET_FORKED = 1 << 12,   /* a child may hold it */
	SOCKET_SHARED = 1 << 13,   /* any process may hold it */
	SOCKET_PLAIN = 1 << 14,	   /* no mode will manage it */
	SOCKET_FILE = 1 << 15,	   /* it is a regular file */
	SOCKET_NOT_FILE = 1 << 16, /* it is known not to be */
	SOCKET_STREAM = 1 << 17,
	SOCKET_FORKED_AGAIN = 1 << 18,
};

/* Why no mode manages a socket, where its state does not say. */
enum socket_reason {
	WHY_UNSAID,
	WHY_MODE_KNOWS,
	WHY_OTHER_PROTOCOL,
	WHY_SEVERAL_THREADS,
	WHY_TOO_MANY_THREADS,
	WHY_BLOCKING,
	WHY_NOT_BLOCKING,
	WHY_POLLED,
	WHY_UNCONNECTED,
	WHY_OPTION,
	WHY_UNUSUAL_CALL,
	WHY_FAILED,
	WHY_NO_GAIN,
	SOCKET_REASONS
};

struct socket;

/*
 * A mode. What returns false leaves the call to the kernel, having flushed what must go first.
 * Each may be NULL.
 */
struct socket_type {
	bool (*send)(struct socket *socket, struct transfer *transfer);
	bool (*receive)(struct socket *socket, struct transfer *transfer);
	/* Makes the kernel's state what the program believes. Any thread may call it. */
	void (*release)(int fd);
};

struct socket {
	unsigned int state;
	uint8_t error; /* that came too late for its own call */
	int8_t calls;  /* towards being examined */
	bool has_failed, is_guarded;
	uint8_t reason;
	uint8_t check; /* its request, while a flush checks cookies */
	uint8_t fruitless_writes;
	bool is_linked;		  /* if it is managed: by the local mode */
	uint8_t modes;		  /* that were on at its last use */
	uint8_t calls_since_look; /* for the local mode */
	uint16_t calls_to_rest;	  /* before it is looked at again */
	uint64_t cookie;	  /* or zero, if the program batches by hand */
	int credit;		  /* bytes that its send buffer is sure to have room for */
	unsigned int epoch;	  /* in which it last queued output */
	const struct socket_type *type;
	uint64_t mode_state[2];
};

static inline bool socket_has_queued(const struct socket *socket, const struct queue_view *view)
{
	return LOAD(socket->epoch) == (uint32_t)view_epoch(view);
}

/* Counts a call. A race loses a count, and nothing else. */
static inline bool socket_is_resting(struct socket *socket)
{
	const uint16_t calls = LOAD(socket->calls_to_rest);

	if (calls)
		STORE(socket->calls_to_rest, calls - 1);
	return calls;
}

#define MODE_STATE(socket, type)                                                     \
	({                                                                           \
		_Static_assert(sizeof(type) <= sizeof((socket)->mode_state), #type); \
		(type *)(socket)->mode_state;                                        \
	})

/* For its atomic fields alone. NULL if @fd is out of range, or memory is short. */
struct socket *socket_at(int fd);

#define SOCKETS_IN_CHUNK 256
extern struct socket *socket_chunks[MOST_SOCKETS / SOCKETS_IN_CHUNK];

/* The same, but it reserves no memory. */
static inline struct socket *socket_find(int fd)
{
	struct socket *chunk =
		(unsigned int)fd < MOST_SOCKETS ? LOAD(socket_chunks[fd / SOCKETS_IN_CHUNK]) : NULL;

	return chunk ? &chunk[fd % SOCKETS_IN_CHUNK] : NULL;
}

static inline unsigned int socket_state(int fd)
{
	const struct socket *socket = socket_find(fd);

	return socket ? __atomic_load_n(&socket->state, __ATOMIC_ACQUIRE) : 0;
}

/* No descriptor from here up is known. */
int sockets_limit(void);
/* An error that came too late for its own call, or zero. It is given once. */
int socket_take_error(int fd);

/* reasons.c */
#define SHARED_BY_EXEC "the socket was open when it ran another program"
#define SHARED_BY_FORK "a forked child may hold the socket"
#define AWKWARD_OPTION "the socket has an option that the mode would upset; see modes.md"
#define OTHER_PROTOCOL "the mode does not serve the socket's protocol"

/* Notes why the socket is left alone, and returns false. */
bool socket_refuse(int fd, enum socket_reason why);
/* The same, and releases it for good. */
void socket_leave(int fd, enum socket_reason why);
/* The same, but for some thousands of calls, or until the program reconfigures it. */
bool socket_rest(int fd, enum socket_reason why);
/* Of a socket that no mode manages. NULL if the mode has said why. */
const char *socket_reason(int fd);

/* identity.c: whether a descriptor still names the socket that output was queued for. */
#define GUARD_SIZE CMSG_SPACE(sizeof(uint64_t))

/* Or zero. */
uint64_t socket_cookie(int fd);
bool identity_note(struct socket *socket, int fd);
/* Whether the program has another thread, which could get between its check and its send. */
bool identity_may_race(void);
/* The control message for each send from the queue. Returns its size, which may be zero. */
size_t identity_control(int fd, const void **control);

/* ownership.c */
/* Returns the socket, locked, if this thread manages it and is not inside another call of ours. */
struct socket *socket_get(int fd);
/* The same for one in @state that nobody manages. The caller gives it a type, or releases it. */
struct socket *socket_adopt(int fd, unsigned int state);
/* Whether it has not been released since. Ask after taking a view. */
bool socket_is_ours(const struct socket *socket);
void socket_put(struct socket *socket);

/* Flushes for it, ends its management, and adds @flags to its state. */
void socket_release(int fd, unsigned int flags);
void sockets_release(unsigned int flags);
void socket_closing(int fd);
/* Whatever had this number before is gone, so a flush need not be surprised at its cookie. */
void socket_mark_stale(int fd);
void socket_opened(int fd, unsigned int state);
bool socket_is_file(int fd);

/* options.c */
/* Or -1. */
int option_get(int fd, int level, int name);
void option_set(int fd, int level, int name, int value);
/* With such an option, where one write ends, or when a read is made, matters. */
bool has_awkward_option(int fd, int level);
/* The peer gets a reset, and the socket ECONNRESET. */
void connection_reset(int fd);
/* Sends what Nagle is holding. */
void connection_push(int fd);
/* What is left of the send buffer. */
int send_buffer_room(int fd);

/* flusher.c: the thread that flushes for a loop that blocks where we cannot see. */
#define FLUSHER_TICK (2 * MILLISECOND)
#define WATCH_INTERVAL (5 * FLUSHER_TICK) /* for links */

bool flusher_prepare(void);
bool flusher_is_running(void);
bool flusher_is_resting(void);
bool flusher_may_start(void);
void flusher_start(void);
/* Returns when the thread is gone. None starts until the matching resume. */
void flusher_pause(void);
void flusher_resume(void);
bool flusher_is_paused(void);
/* Whether it has outlived its time for the sake of links. A thread that uses one then renews it. */
bool flusher_is_due(void);
/* Ends a thread that is due, but not the links. The caller must then start one, or end them. */
bool flusher_dismiss(void);

/* The local mode overrides these. The first returns whether any link still needs watching. */
bool links_watch(void);
void links_end_from_flusher(void);
void links_end(void);

/* turn.c: when a thread queues. */
/* About what a flush costs in syscalls. With no more sockets ready, nothing would be saved. */
#define CALLS_OF_A_SUBMISSION 3
#define BUSY_TURN WARM_UP(CALLS_OF_A_SUBMISSION + 1)

#define OWN_RING "the program has an io_uring of its own, whose calls cannot be seen"

struct turn {
	unsigned int number;
	bool is_busy, wants_flusher;
	int saved_calls; /* lately, less those that we have added */
	unsigned int calls_to_skip, backoff, burst_events;
	uint64_t burst_start;
};

extern THREAD_LOCAL struct turn turn;

static inline bool turn_has_queued(void)
{
	return own_loop &&
	       (__atomic_load_n(&own_loop->tail, __ATOMIC_ACQUIRE) & (TAIL_COUNT | TAIL_LOCKED));
}

bool sockets_start(bool is_constructor);
struct loop *loop_create(void);
void loop_end(void *unused);
void turn_start_flusher(void);
void turn_renew_flusher(void);
void turn_begin(int ready);
bool turn_may_queue(void);
/* Why the last call was not queued, if it could have been. */
const char *turn_reason(void);
bool turn_has_ring(void);
/* Room in this thread's queue for a call on @socket, or NULL. */
char *turn_reserve(const struct socket *socket, size_t size, struct queue_view *view);
/* The same, filled with what @transfer sends, if the kernel is sure to take it at this @cost. */
bool turn_reserve_output(struct socket *socket, struct transfer *transfer, int cost,
			 struct queue_view *view);
bool turn_commit(const struct queue_view *view, deliverer *deliver, int fd, size_t size);
void turn_flush(void);

/* children.c: whether a fork has left a socket with another process. */
void children_forking(void);
/* Descriptors are going where our parent cannot follow them. */
void children_handing_on(void);
bool children_may_hold_sockets(void);
void children_closing(int fd);
/* Whether our parent made this socket, gave it to us alone, and has closed it. */
bool children_inherit_alone(int fd);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The two ends of a connection meet (meeting.c), and each gives the other a lane and a bell. A lane
 * is a ring of bytes in a sealed memfd (lane.c). A bell is an eventfd, which wakes a lane's reader.
 * One end's view of all this is a link, and a thread's links are a hub, under one lock (links.c).
 *
 * A direction's unread bytes are all in its lane, or all in the kernel:
 *
 *   CLOSED -> OPEN    by the writer, when the reader has had all that the kernel was given;
 *   OPEN   -> TAKEN   by the writer, which then sends what is unread through the socket;
 *   TAKEN  -> CLOSED  by the reader, when those bytes arrive. If the end of file arrives instead,
 *                     the writer was killed, and the reader opens the lane again.
 *
 * The writer takes its bytes back before any call that the lane cannot serve, when the reader asks,
 * and from the flusher when nobody reads them. So whatever we miss is late, but not lost.
 *
 * The peer can write anything into a lane at any time. We read each shared word once, bound it, and
 * never wait or loop on it without a limit.
 */
#ifndef BYSYSCALL_IO_LOCAL_INTERNAL_H
#define BYSYSCALL_IO_LOCAL_INTERNAL_H

#include "core/calls/clock.h"
#include "local.h"
#include "transport.h"

#pragma GCC visibility push(hidden)

#define MOST_LINKS 512
#define WRITABLE (POLLOUT | POLLWRNORM)

/* lane.c */
#define LANE_BYTES 32768U

enum lane_state {
	LANE_CLOSED,
	LANE_OPEN,
	LANE_TAKEN,
};

/* The two ends may be of different releases, so a change here needs a new MEETING_PLACE. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each end has a cache line */
struct lane {
	uint32_t head;
	uint32_t is_armed; /* the reader may be asleep, and wants its bell rung */
	uint32_t is_ended; /* by either end; the writer then takes back what is unread */
	uint32_t resent;   /* the head, when bytes that were taken back had last been sent */
	uint64_t cursor __attribute__((aligned(64))); /* the tail, and above it the state */
	/* The reader's count of the socket's input, once it has had it all. Whoever zeroes it has
	 * it. */
	uint64_t invitation;
	/* The second half makes a run that wraps contiguous. */
	char bytes[2 * LANE_BYTES] __attribute__((aligned(64)));
};

/* A lane's unread bytes at one moment. */
struct run {
	enum lane_state state;
	uint32_t tail, size;
};

/* The writer trusts only its own copy of these. */
struct outlet {
	const struct transport *transport;
	struct lane *lane;
	uint32_t head;
	uint32_t tail; /* when it last looked, which takes the cache line from the reader */
	bool is_open;
	uint64_t invitation; /* the last that it tried */
};

/* And the reader, of these. */
struct inlet {
	const struct transport *transport;
	struct lane *lane;
	uint64_t received; /* the socket's count, when the lane was last free to open */
	uint32_t promised; /* the program has been told of this much, and may count on it */
};

/* Returns its memfd, or an error. */
long lane_create(void);
/* NULL if @fd is not a lane that is safe to touch. */
struct lane *lane_map(int fd);
void lane_unmap(struct lane *lane);
const char *lane_bytes(struct lane *lane, struct run run);

bool outlet_open(struct outlet *outlet, int fd);
struct run outlet_unread(const struct outlet *outlet);
/* NULL if @size bytes do not fit. */
char *outlet_reserve(struct outlet *outlet, size_t size);
/* Returns whether the reader's bell must be rung. */
bool outlet_commit(struct outlet *outlet, uint32_t size);
/* Returns the bytes that must now go through the socket. */
struct run outlet_take_back(struct outlet *outlet);
void outlet_note_resent(struct outlet *outlet);

/* If the lane is TAKEN, they are on their way to @fd. If it is CLOSED, they have just got there. */
struct run inlet_unread(struct inlet *inlet, int fd);
/* Fails if the writer has taken the bytes back meanwhile. */
bool inlet_consume(struct inlet *inlet, struct run run, uint32_t size);
/* Reads the socket without blocking. If that empties it, the lane may open. */
long inlet_read_socket(struct inlet *inlet, struct transfer *transfer);
/* The socket has ended. Returns whether the lane has bytes that come before that. */
bool inlet_outlives_socket(struct inlet *inlet, int fd);

/* meeting.c */
enum meeting_stage {
	MEETING_BOUND,
	MEETING_CONNECTED,
	MEETING_OFFERED,
	MEETING_OVER,
};

struct meeting {
	enum meeting_stage stage;
	int place; /* a datagram socket */
	unsigned int peers_beat;
	unsigned int steps, calls_to_skip; /* since it last advanced; before the next step */
	uint64_t start;
};

struct link;

/* These return why they cannot, or NULL. */
const char *meeting_find_peer(int fd);
const char *meeting_begin(struct link *link);
const char *meeting_step(struct link *link);
void meeting_end(struct link *link);
/* Tells the peer not to try, until we next look for it. */
void meeting_withdraw(int fd);

/* links.c */
struct link {
	struct hub *hub; /* NULL if it is free */
	int fd;
	uint64_t cookie;
	struct meeting meeting;
	struct outlet out;
	struct inlet in;
	int bell, peers_bell;
	bool is_ended; /* it lasts only until its input has been read, or taken back */
	int credit;    /* what it has gained lately */
	uint64_t ended_at;
	/* The socket's, unless they are stale. */
	bool has_settings, is_blocking;
	struct timespec receive_timeout;
	/* A link that is not recent is armed, and its bell makes it recent. */
	bool is_recent;
	unsigned int empty_turns;
	uint32_t reported_head; /* for EPOLLET */
	/* The flusher's. */
	unsigned int calls, ticks;
	struct run watched;
};

struct hub {
	int lock;
	int bells; /* an epoll set, or zero */
	unsigned int joined, recent_count, next_to_report;
	bool is_crowded_out; /* by the kernel's events, in the last turn */
	struct link *recent[MOST_LINKS];
} __attribute__((aligned(64)));

/* What the mode knows of a descriptor. */
struct endpoint {
	struct link *link;
	const char *reason;
	uint32_t looked_at, wait; /* in milliseconds */
	uint8_t searches, failures;
	bool is_unfollowed, is_unix;
	/* Its place in an epoll set, for as long as that has this generation. */
	bool is_registered;
	int set;
	uint32_t set_generation;
	struct epoll_event event;
	/* If it is an epoll set. */
	bool is_set;
	uint32_t generation;
	const void *waiter;
};

/* A forked child finds it all zero, and has none of the lanes. */
struct locals {
	struct link links[MOST_LINKS];
	int lock;	       /* for the rest */
	int count, link_limit; /* of the links in use; none is from here up */
	int floor;	       /* our descriptors lie a little above it */
	int highest_opened;
	uint64_t impatient_until;
};

/* One for each loop, from the first search for a peer on. */
extern struct hub *hubs;

/* Reserved a block at a time, since mlockall() counts what is only reserved. */
#define ENDPOINTS_PER_BLOCK 1024
extern struct endpoint *endpoint_blocks[MOST_SOCKETS / ENDPOINTS_PER_BLOCK];

/* For a descriptor that is known to have one. */
static inline struct endpoint *endpoint_at(int fd)
{
	return &LOAD(endpoint_blocks[(unsigned int)fd / ENDPOINTS_PER_BLOCK])[(unsigned int)fd %
									      ENDPOINTS_PER_BLOCK];
}

static inline struct endpoint *endpoint_find(int fd)
{
	return (unsigned int)fd < MOST_SOCKETS && LOAD(endpoint_blocks[fd / ENDPOINTS_PER_BLOCK])
		       ? endpoint_at(fd)
		       : NULL;
}

struct endpoint *endpoint_reserve(int fd);

/* NULL if the mode cannot follow @fd. */
static inline struct endpoint *endpoint_make(int fd)
{
	return endpoint_find(fd) ?: endpoint_reserve(fd);
}

static inline const struct transport *transport_of(int fd)
{
	return LOAD(endpoint_at(fd)->is_unix) ? &unix_transport : &tcp_transport;
}

/* The epoll set that @fd is in, or -1. */
static inline int set_of(int fd)
{
	const struct endpoint *endpoint = endpoint_at(fd);

	return endpoint->is_registered &&
			       endpoint_at(endpoint->set)->generation == endpoint->set_generation
		       ? endpoint->set
		       : -1;
}

static inline struct link *link_find(int fd)
{
	return endpoint_find(fd) ? LOAD(endpoint_at(fd)->link) : NULL;
}

static inline bool links_exist(void)
{
	return locals && LOAD(locals->count);
}

static inline struct hub *hub_own(void)
{
	return loop_own() && LOAD(hubs) ? &hubs[own_loop - loops] : NULL;
}

static inline bool link_is_joined(const struct link *link)
{
	return link->meeting.stage == MEETING_OVER;
}

static inline struct run link_unread(struct link *link)
{
	return inlet_unread(&link->in, link->fd);
}

/* A hub's lock, with signals deferred. Nothing that blocks is done under it. */
struct hold {
	struct hub *hub;
	struct deferral deferral;
	bool was_flushing;
};

void hub_enter(struct hold *hold, struct hub *hub);
void hub_leave(struct hold *hold);
/* Returns the descriptor's link with its hub entered, or NULL. */
struct link *link_enter(struct hold *hold, int fd);

/* Enters each link's hub. Returns whether any call of @visit returned true. */
bool for_each_link(bool (*visit)(struct link *link));

/* The rest need the hub entered. */
struct link *link_create(struct hub *hub, int fd);
bool link_join(struct link *link);
void link_destroy(struct link *link);
void link_make_recent(struct link *link);
/* Moves a new descriptor out of the program's way. Returns zero if it cannot. */
int link_descriptor(long fd);
void link_ring(struct link *link);

#define TOO_LONG "its messages are too long, or too steady, to gain"
#define PEER_LEFT "the other end has stopped using the mode"

/* Returns whether the lane is empty, so that the next write is sure to ring. */
static inline bool link_arm(struct link *link)
{
	__atomic_store_n(&link->in.lane->is_armed, true, __ATOMIC_SEQ_CST);
	return !link_unread(link).size;
}

/* ending.c */
void link_release(int fd);
/* Whether peers have kept us waiting for too much of the time. */
bool links_are_too_slow(void);
/* These need the hub entered. */
void link_take_back(struct link *link);
/* Takes back its output, and frees it unless it has input. */
void link_end(struct link *link, const char *why);
/* The same, and the socket is not linked again for a while. */
void link_give_up(struct link *link, const char *why);

/* waits.c */
/* Returns the size of its input, which the program is about to be told of. */
uint32_t link_promise(struct link *link);
void hub_answer_bells(struct hub *hub);
bool wait_is_valid(const struct wait *wait);
bool wait_may_sleep(const struct wait *wait);
/* As ppoll(), but a bell ends it too. @fds has room for one more. */
int wait_for_bell(struct wait *wait, struct hub *hub, struct pollfd *fds, unsigned int count);

/* sets.c */
void set_note_waiter(int set);
/* Whether we would see each wait for the socket. */
bool endpoint_is_followed(int fd);

#pragma GCC visibility pop

#endif

/* SPDX-License-Identifier: MIT */
/*
 * The program under test: an interpreter that makes its calls through libc. A step is a line such
 * as "thread write 3 writev 100": a context, a verb, and numbers and words in any order. A step
 * that makes no sense is skipped, so that any part of a script is a script.
 */
#ifndef BYSYSCALL_DIFFERENTIAL_PROGRAM_H
#define BYSYSCALL_DIFFERENTIAL_PROGRAM_H

#include "state.h"

struct step {
	char line[128];
	const char *context, *verb, *words[4];
	long numbers[4];
	struct slot *slot; /* the one that the first number names, if the verb takes one */
};

/* Returns false to skip the step. That must not depend on anything that a mode may change. */
typedef bool verb(const struct step *step);

#define RESULT(call)                                    \
	({                                              \
		long call_result = (long)(call);        \
		call_result < 0 ? -errno : call_result; \
	})

/* program.c */
bool has(const struct step *step, const char *word);
void stop_worker(void);
void join_thread(pthread_t thread, long id);
extern long worker_id; /* 0 while there is no second thread */

/* evidence.c */
void start_counting(void);
void stop_counting(void);
void forget_counting(void);
void begin_call(void);
void end_call(enum evidence if_bypassed, long result);

/* transfers.c */
struct transfer {
	int fd;
	char *bytes;
	size_t size;
	struct sockaddr_in *name;
	socklen_t name_size;
	size_t control_size;
	int flags;
};

long transmit(const struct step *step, const struct transfer *transfer);
long receive(const struct step *step, struct transfer *transfer);
char *choose_buffer(const struct step *step, const char *usual, size_t size, bool is_input);
uint32_t digest(const char *bytes, long size);
extern char input[LONGEST_TRANSFER];

/* descriptors.c */
void open_slot(struct slot *slot, int fd);
void close_slot(struct slot *slot);
verb do_close, do_dup, do_swap, do_blocking, do_query;

/* streams.c */
struct connection *connection_of(const struct slot *slot);
verb do_connect, do_unsent, do_write, do_read, do_read_urgent, do_option, do_shutdown;
verb do_peer_send, do_peer_read, do_peer_end;

/* races.c */
verb do_interrupted_writes, do_racing_close, do_timed_writes, do_reuse_unseen;

/* datagrams.c */
verb do_udp_open, do_udp_send, do_udp_receive, do_udp_peer_send, do_udp_peer_read, do_udp_peer_end;

/* packets.c */
verb do_packet_open, do_packet_peer_send, do_packet_read, do_packet_poll, do_packet_option;

/* files.c */
verb do_file_open, do_pread, do_file_change;

/* lookups.c */
verb do_tree, do_tree_change, do_look_up, do_zone, do_time;

/* waits.c */
void watch(struct slot *slot, short events, uint32_t trigger);
verb do_watch, do_wait, do_sleep, do_notify;

/* process.c */
verb do_privilege, do_threads, do_spawn, do_exec, do_end;

#endif

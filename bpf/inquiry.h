/* SPDX-License-Identifier: MIT */
/*
 * How a client is served without calling bpf(). docs/containers.md has the design.
 *
 * It reads a struct inquiry from INQUIRY_PIN, into a buffer that already holds its request. Any
 * filter that lets a dynamic program start permits that much. The reply says which of its own calls
 * its filters refuse. A second read enrols it, and the broker then hands it its table. A reply
 * with an instance means that the broker will, even if the thread cannot use its slot just now.
 *
 * Any change here needs a new name for the pin and the socket.
 */
#ifndef BYSYSCALL_INQUIRY_H
#define BYSYSCALL_INQUIRY_H

#include "marks.h"

/* Containers mount these two folders, which outlive every daemon. */
#define BROKER_DIR "/run/bysyscall-broker"
#define BROKER_FS BROKER_DIR "/bpf"
#define INQUIRY_DIR BROKER_FS "/public"
#define SOCKET_DIR BROKER_DIR "/socket"

#define INQUIRY_PIN INQUIRY_DIR "/inquiry-v" LAYOUT_VERSION
#define BROKER_SOCKET SOCKET_DIR "/broker-v" LAYOUT_VERSION

#define INQUIRY_MAGIC 0xb75ca1101
#define MOST_QUESTIONS 256
#define SHARED_CALLS 3

/* An argument that may be anything. So may the fifth and the sixth, and the call's address. */
#define ANY (-0x7fffffff - 1)
#define KNOWN_ARGUMENTS 4

/* Do the filters always allow this call? */
struct call_pattern {
	__u32 needed_by; /* bits of the client's choosing */
	__s32 number;
	__s32 args[KNOWN_ARGUMENTS];
};

struct inquiry {
	/* Request */
	__u64 magic;
	__u64 questions; /* their address */
	__u32 arch;
	__u32 wanted; /* only questions that have one of these bits are answered */
	__u16 question_count;
	__u16 enrols;
	/* If so, the reply is ENROL_FILTERED unless every thread may plainly make these calls. */
	__u16 is_for_all_threads, shared_calls[SHARED_CALLS];
	/* Reply */
	__u32 filter_count; /* a request to enrol repeats it, and fails if it has changed */
	union {
		__u32 refused;
		__u32 fewest_filters; /* after an enrolment, of any thread */
	};
	__u16 result; /* an enum enrol_result */
	__u16 mark_cell;
	union mark mark; /* as it is now */
	__u64 family;
	/* A request gives as its instance that of the table in which the process has a mark. */
	struct enrolment call;
};

_Static_assert(sizeof(struct inquiry) <= 160, "Linux 6.1 has no more room on the BPF stack");

/* What the broker sends, with the table's descriptor. */
struct grant {
	__u64 instance;
	__u32 table;
	__u32 socket; /* the broker's own descriptor, for the daemon */
};

#endif

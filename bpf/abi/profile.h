/* SPDX-License-Identifier: MIT */
/* What the profiler's BPF programs share with the command. */
#ifndef BYSYSCALL_PROFILE_H
#define BYSYSCALL_PROFILE_H

#include <linux/filter.h>
#include <linux/types.h>

#define PROFILED_NUMBERS 1024
#define STACK_WORDS 32
#define PATH_PARTS 24
#define PART_SIZE 128
#define PATH_WORDS 24

/* The paths mode leaves this many to the kernel, and learning the answer costs as much again. */
#define COLD_LOOKUPS 64

/* A survey sees few of the calls, so it takes this many times fewer for proof of repetition. */
#define SURVEY_LENIENCE 16
#define MOST_TARGETS 16384

/* A call comes close after another if the thread ran for less than this between them. */
#define CLOSE_NANOSECONDS 5000

/* What a syscall's number says of it. The command fills in a table of these. */
enum family {
	FAMILY_OTHER,
	FAMILY_IDENTITY,
	FAMILY_CLOCK,
	FAMILY_USAGE,
	FAMILY_CLOSE,
	FAMILY_WAIT,
	/* From here on, finding the kind takes long enough to matter. */
	FAMILY_PREAD,
	FAMILY_READ,
	FAMILY_WRITE,
	FAMILY_SEND_TO,
	FAMILY_SEND_MESSAGE,
	FAMILY_SENDFILE,
	FAMILY_SOCKET_OPTION,
	FAMILY_RANDOM,
	/* The path is the first argument, or with _AT the second. */
	FAMILY_LOOKUP,
	FAMILY_LOOKUP_AT,
	FAMILY_OPEN_AT,
};

/* What its arguments and its neighbours say: which of our mechanisms could take it. */
enum kind {
	KIND_OTHER,
	KIND_IDENTITY,
	KIND_THREAD_CLOCK,
	KIND_PROCESS_TIME,
	KIND_RANDOM,
	KIND_LOOKUP,	  /* of an absolute path that the thread has often asked about */
	KIND_FAILED_OPEN, /* likewise */
	KIND_ZONE,
	KIND_FILE_READ,
	KIND_STREAM_READ,
	KIND_EMPTY_READ, /* of a stream, which ended in EAGAIN */
	KIND_STREAM_WRITE,
	KIND_BODY, /* a small sendfile, just after a write to the same socket */
	KIND_CORK,
	KIND_DATAGRAM_READ,
	KIND_DATAGRAM_WRITE,
	KIND_DATAGRAM_REPEAT, /* a write to the same peer as the last, with no sleep between */
	KIND_LOCAL,	      /* to the local mode's estimate, any transfer that it would serve */
	KIND_COUNT
};

/* What would keep some modes from taking a call. The command finds those from OBSTACLE_FILTER on.
 */
enum obstacle {
	OBSTACLE_OWN_FILTER = 1 << 0,
	OBSTACLE_NO_THREADS = 1 << 1,
	OBSTACLE_STARTED_IN_ROOT = 1 << 2,
	OBSTACLE_CHROOT = 1 << 3,
	OBSTACLE_FILE_SYSTEM = 1 << 4,
	OBSTACLE_COLD_FILE = 1 << 5,
	OBSTACLE_LAST_PAGE = 1 << 6,
	OBSTACLE_SEVERAL_THREADS = 1 << 7,
	OBSTACLE_SHORT_CONNECTION = 1 << 8,
	OBSTACLE_FILTER = 1 << 9,
	OBSTACLE_NO_LIBC = 1 << 10,
	OBSTACLE_MUSL = 1 << 11,
	OBSTACLE_OWN_RING = 1 << 12,
	OBSTACLE_RING_DISABLED = 1 << 13,
	OBSTACLE_ALREADY_ON = 1 << 14,
	OBSTACLE_STOOD_ASIDE = 1 << 15,
	OBSTACLE_OLD_KERNEL = 1 << 16,
	OBSTACLE_PEER = 1 << 17,
};

struct totals {
	__u64 count, nanoseconds, close;
};

/* A target's nanoseconds on the CPU: all, and those while its calls were being counted. */
struct usage {
	__u64 total, watched;
};

struct site_key {
	__u64 target; /* its index, which is zero unless this is a survey */
	__u64 image;  /* when the process last exec'd. Forks share it, as they do addresses. */
	__u64 address;
	__u64 filter; /* the thread's newest seccomp filter, or 0 */
	__u32 number;
	__u8 kind, is_local;
	__u16 obstacles;
};

/* A process at the other end of hot local connections. */
struct peer_key {
	__u32 target, pid;
};

struct peer {
	__u64 reads;
	char name[16];
};

/* The length is 0 if the kernel has not kept the code. */
struct filter_copy {
	__u64 older;
	__u32 length;
	struct sock_filter code[BPF_MAXINSNS];
};

/* A path that one thread asks about. */
struct asked_path {
	__u32 count, is_open, target;
	union path_name {
		__u64 words[PATH_WORDS];
		char text[PATH_WORDS * sizeof(__u64)];
	} name;
};

/* An address, as an offset in a file. The file is 0 if there is none. */
struct place {
	__u64 file, offset;
};

/* Sent for a site's first calls, and then for a few. */
struct sample {
	struct site_key key;
	__u64 weight;
	struct place site;
	struct place stack[STACK_WORDS]; /* or on arm64, the link register and then the stack */
};

/* From the file up to the root. */
struct file_path {
	__u64 inode;
	__u32 depth;
	char parts[PATH_PARTS][PART_SIZE];
};

enum visit {
	VISIT_FOLLOW,
	VISIT_FOLLOW_FROM_EXEC,
	VISIT_FOLLOW_LISTED, /* in the map of members */
	VISIT_COUNT,
	VISIT_FINISH,
};

#endif

/* SPDX-License-Identifier: MIT */
/* What the profiler's BPF programs share with the command. */
#ifndef BYSYSCALL_PROFILE_H
#define BYSYSCALL_PROFILE_H

#include <linux/types.h>

#define PROFILED_NUMBERS 1024
#define STACK_WORDS 32
#define PATH_PARTS 24
#define PART_SIZE 128

/* A call comes close after another if the thread ran for less than this between them. */
#define CLOSE_NANOSECONDS 5000

/* What a syscall's number says of it. The command fills in a table of these. */
enum family {
	FAMILY_OTHER,
	FAMILY_IDENTITY,
	FAMILY_CLOCK,
	FAMILY_USAGE,
	FAMILY_PREAD,
	FAMILY_READ,
	FAMILY_WRITE,
	FAMILY_SEND_TO,
	FAMILY_SEND_MESSAGE,
	FAMILY_SENDFILE,
	FAMILY_SOCKET_OPTION,
	FAMILY_WAIT,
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
	KIND_STREAM_WRITE,
	KIND_BODY, /* a small sendfile, just after a write to the same socket */
	KIND_CORK,
	KIND_DATAGRAM_READ,
	KIND_DATAGRAM_WRITE,
	KIND_DATAGRAM_REPEAT, /* a write to the same peer as the last, with no sleep between */
	KIND_COUNT
};

struct totals {
	__u64 count, nanoseconds, close;
};

struct site_key {
	__u64 image; /* when the process last exec'd. Forks share it, as they do addresses. */
	__u64 address;
	__u32 number, kind;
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
	VISIT_FINISH,
};

#endif

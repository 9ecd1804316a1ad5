/* SPDX-License-Identifier: MIT */
/*
 * How a process connects. It reads a struct connect_query from QUERY_PIN, into a buffer that
 * already holds its request. Any filter that lets a dynamic program start permits that much. The
 * reply says what its filters refuse, and it then takes its table from PUBLIC_TABLE or from the
 * broker.
 */
#ifndef BYSYSCALL_ABI_CONNECT_H
#define BYSYSCALL_ABI_CONNECT_H

#include "layout.h"

#define PUBLIC_DIR "/run/bysyscall"
#define PUBLIC_TABLE PUBLIC_DIR "/table-v" LAYOUT_VERSION

/* Containers mount these two folders, which outlive every daemon. */
#define BROKER_DIR "/run/bysyscall-broker"
#define BROKER_FS BROKER_DIR "/bpf"
#define QUERY_DIR BROKER_FS "/public"
#define SOCKET_DIR BROKER_DIR "/socket"

#define QUERY_PIN QUERY_DIR "/query-v" LAYOUT_VERSION
#define BROKER_SOCKET SOCKET_DIR "/broker-v" LAYOUT_VERSION

#define QUERY_MAGIC 0xb75ca1103

struct connect_query {
	/* Request */
	__u64 magic;
	__u32 wanted;	  /* needs */
	__u32 has_waited; /* for the broker, in vain */
	/* Reply */
	__u32 result; /* an enum enrol_result */
	__u32 refused, has_filter, is_tenant;
	__u32 slots; /* how many to map */
	__u32 fork_group;
	__u32 timeout_ms; /* how long to wait for the broker */
	__u32 unused;
	__u64 bequest; /* see switches.h */
};

/* An argument that may be anything. So may the fifth and the sixth, and the call's address. */
#define ANY (-0x7fffffff - 1)
#define KNOWN_ARGUMENTS 4
#define MOST_REQUIRED_SYSCALLS 128

/* A row of required_syscalls.h. Do the filters always allow this call? */
struct call_pattern {
	__u32 needed_by;
	__s32 number;
	__s32 args[KNOWN_ARGUMENTS];
};

#endif

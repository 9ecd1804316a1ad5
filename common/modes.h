/* SPDX-License-Identifier: MIT */
/*
 * The I/O modes. A row gives the name that users type, its constant, and its help. The parsers, the
 * help, the errors and the completion derive from it.
 */
#ifndef BYSYSCALL_MODES_H
#define BYSYSCALL_MODES_H

#define LOSES_QUEUE "A process that is killed loses what it has queued in this turn."

/* clang-format off */
#define FOR_EACH_MODE(X) \
	X(read,		MODE_READ,	"pread on a hot file is a copy from a mapping") \
	X(coalesce,	MODE_COALESCE,	"a header leaves with the body that follows it") \
	X(batch,	MODE_BATCH,	"socket reads and writes go in one submission a turn.\n\t\t" \
					LOSES_QUEUE) \
	X(udp,		MODE_UDP,	"replies to datagrams are sent together.\n\t\t" LOSES_QUEUE) \
	X(packets,	MODE_PACKETS,	"a blocking raw socket is read several packets at a time.\n\t\t" \
					"As with stdio, what was read ahead stays with this process.") \
	X(paths,	MODE_PATHS,	"a repeated stat, access or readlink, or look at the time zone,\n\t\t" \
					"is answered until the kernel says that it has changed") \
	X(local,	MODE_LOCAL,	"a hot loopback connection goes through shared memory.\n\t\t" \
					"Both ends need the mode. Firewalls and tcpdump see no data.")
/* clang-format on */

#define MODE_INDEX(name, bit, help) bit##_INDEX,
#define MODE_BIT(name, bit, help) bit = 1 << bit##_INDEX,

enum {
	FOR_EACH_MODE(MODE_INDEX)
};

enum io_mode {
	FOR_EACH_MODE(MODE_BIT)
};

#endif

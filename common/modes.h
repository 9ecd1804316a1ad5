/* SPDX-License-Identifier: MIT */
/*
 * The I/O modes. A row gives the name that users type, its constant, and its help, whose second
 * line is its catch. The parsers, the help, the errors and the completion derive from it.
 */
#ifndef BYSYSCALL_MODES_H
#define BYSYSCALL_MODES_H

#define LOSES_QUEUE "A process that is killed loses what it has queued in this turn."

/* clang-format off */
#define FOR_EACH_MODE(X) \
	X(read,		MODE_READ,	"pread on a hot file is a copy from a mapping") \
	X(coalesce,	MODE_COALESCE,	"a header leaves with the body that follows it.\n\t\t" \
					"A write that is mistaken for a header can be 200 ms late.") \
	X(batch,	MODE_BATCH,	"socket reads and writes go in one submission a turn.\n\t\t" \
					LOSES_QUEUE) \
	X(udp,		MODE_UDP,	"replies to datagrams are sent together.\n\t\t" LOSES_QUEUE) \
	X(packets,	MODE_PACKETS,	"a blocking raw socket is read several packets at a time.\n\t\t" \
					"As with stdio, what was read ahead stays with this process.") \
	X(paths,	MODE_PATHS,	"a repeated lookup of a path or the time zone is answered") \
	X(local,	MODE_LOCAL,	"a hot connection on this host goes through shared memory.\n\t\t" \
					"Both ends need the mode. Firewalls and tcpdump see no data.")
/* clang-format on */

#define MODE_INDEX(name, bit, help) bit##_INDEX,
#define MODE_BIT(name, bit, help) bit = 1 << bit##_INDEX,

enum {
	FOR_EACH_MODE(MODE_INDEX)
};

#define OR_MODE(name, bit, help) | (bit)
#define ALL_MODES (0U FOR_EACH_MODE(OR_MODE))

enum io_mode {
	FOR_EACH_MODE(MODE_BIT)
};

#endif

/* SPDX-License-Identifier: MIT */
/*
 * A fallback gives the right answer too, so the tests count syscalls from inside the kernel. A
 * thread turns counting on by making a syscall that does not exist.
 */
#ifndef BYSYSCALL_SPY_H
#define BYSYSCALL_SPY_H

#include <linux/types.h>

#define SPY_FD 200
#define SPY_CELLS 1024
#define SPY_NUMBERS 509

struct spy_cell {
	__u64 thread;
	__u32 ticket; /* from its taking until that thread begins in another cell, and else zero */
	__u32 is_counting, is_in_check, total;
	__u32 by_number[SPY_NUMBERS];
};

struct spy {
	__u32 magic; /* plus a cell's index is that syscall's number */
	__u32 cells_taken;
	struct spy_cell cells[SPY_CELLS];
};

#endif

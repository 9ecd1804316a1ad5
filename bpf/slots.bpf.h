/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The slots in the tables. */
#ifndef BYSYSCALL_SLOTS_BPF_H
#define BYSYSCALL_SLOTS_BPF_H

#include "kernel.h"
#include "layout.h"

__hidden struct slot *slot_of(const struct task_struct *task);
/* Returns false if the task has no slot. */
__hidden bool slot_table(const struct task_struct *task, __u32 *table);
__hidden struct slot *slot_claim(const struct task_struct *task, __u32 table, __u32 *position);
__hidden int slot_release(const struct task_struct *task);
__hidden int slots_revoke_all(void);
__hidden int slots_mark_filtered(__u32 tgid);
/* Whether the process has a slot in this table. */
__hidden bool slots_include(__u32 table, __u32 tgid);

/*
 * How many slots are held, by a hash of the process id. It lets a hook pass over a process that is
 * no client with one load.
 */
extern __hidden __u32 slots_held[CHUNK_COUNTERS];

static __always_inline __u32 *slots_held_by(__u32 tgid)
{
	barrier_var(tgid); /* or the compiler drops the mask that the verifier needs */
	return &slots_held[tgid % CHUNK_COUNTERS];
}

static __always_inline void slot_revoke(struct slot *slot)
{
	if (slot)
		ordered_increment(&slot->generation);
}

/*
 * Tells the owner that its CPU time cannot be extrapolated past this moment. Hooks call this only
 * on the owner's CPU, so it needs no atomic.
 */
static __always_inline void slot_interrupt(struct slot *slot)
{
	if (slot)
		slot->interruptions++;
}

/* The flag comes first, so that a client that sees the revocation also sees its cause. */
static __always_inline void slot_mark_filtered(struct slot *slot)
{
	WRITE_ONCE(slot->filtered, 1);
	slot_revoke(slot);
}

#endif

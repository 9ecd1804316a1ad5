/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Which task holds which slot. */
#ifndef BYSYSCALL_SLOTS_BPF_H
#define BYSYSCALL_SLOTS_BPF_H

#include "tables.bpf.h"

__hidden struct holder *holder_of(const struct task_struct *task);
__hidden struct slot *slot_of(const struct task_struct *task);
/* Gives the task a slot in this table, unless it has one. */
__hidden enum enrol_result slot_claim(const struct task_struct *task, __u32 table);
__hidden int slot_release(const struct task_struct *task);
/* Tells each other thread of the process that it has lost these needs, and may revoke it too. */
__noinline int slots_restrict(__u64 task, __u32 refused, __u32 revokes);

/*
 * How many slots are held, by a hash of the process id. It lets a hook pass over a process that is
 * no client with one load.
 */
extern __hidden __u32 slots_held[16384];

static __always_inline bool may_hold_slots(const struct task_struct *task)
{
	return READ_ONCE(*element(slots_held, (__u32)task->tgid));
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

/* For the owner: takes from it these needs, and the ids that its filters would not give it. */
__hidden int slot_refuse(struct slot *slot, __u32 needs);

#endif

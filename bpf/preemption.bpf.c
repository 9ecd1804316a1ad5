// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The kernel skips a BPF program that is already active on the CPU. So while a task is preempted
 * inside one of our hooks, that hook is blind to every other task there. Preemptible kernels allow
 * this for fexit programs, and recent ones for tracepoints too. sched_switch itself cannot be
 * preempted, so it watches for such stalls, and withdraws trust while they last.
 */
#include "preemption.bpf.h"

#include "files.bpf.h"
#include "shared_tls.bpf.h"
#include "slots.bpf.h"
#include "task_exit.bpf.h"

#define MAX_STALLED 1024

/* The addresses of the preempted tasks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_STALLED);
	__type(key, __u64);
	__type(value, bool);
} stalled SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} cpu_stalls SEC(".maps");

/* A missed clone or exit misleads tasks on other CPUs too. */
static __u32 all_stalls;

static __u32 *stalls_here(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_stalls, &zero);
}

__hidden bool hooks_may_be_skipped(void)
{
	return __sync_fetch_and_or(&all_stalls, 0);
}

static void begin_stall(const struct task_struct *task, __u32 *here)
{
	__u64 key = (__u64)task;

	/* If this fails the stall never ends, which costs speed and not truth. */
	bpf_map_update_elem(&stalled, &key, &(bool){ true }, BPF_ANY);
	ordered_increment(&all_stalls);
	descriptors_doubt_all();
	++*here;
}

static void end_stall(const struct task_struct *task, __u32 *here)
{
	__u64 key = (__u64)task;

	if (bpf_map_delete_elem(&stalled, &key))
		return;
	tls_doubt_existing_tasks();
	descriptors_doubt_all();
	ordered_add(&all_stalls, -1);
	--*here;
}

/*
 * BPF programs run with migration disabled, and little else does. On some kernels this very program
 * adds a pin to the running task. The command sleeps before it attaches the rest, so we have learnt
 * that by then.
 */
static bool may_be_in_hook(const struct task_struct *running)
{
	static volatile __u32 own_pins = 1; /* or clang shrinks it behind its BTF's back */
	__u32 pins = migration_pins(running);

	if (pins < own_pins)
		own_pins = pins;
	return pins > own_pins;
}

__hidden int watch_for_stalls(bool preempted, const struct task_struct *prev,
			      const struct task_struct *next)
{
	bool stalls = may_be_in_hook(prev) && preempted;
	__u32 *here;

	if (!stalls && !READ_ONCE(all_stalls))
		return 0;
	here = stalls_here();
	if (!here)
		return 0;

	if (stalls)
		begin_stall(prev, here);
	else if (*here && (prev->flags & PF_EXITING) && !preempted)
		forget_task(prev);
	if (migration_pins(next))
		end_stall(next, here);
	if (*here) {
		slot_revoke(slot_of(next));
		count_exit(next);
	}
	return 0;
}

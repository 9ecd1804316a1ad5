// SPDX-License-Identifier: MIT OR GPL-2.0
/* Giving the current thread a slot, by whichever way it has asked. */
#include "enrolment.bpf.h"

#include "files.bpf.h"
#include "filters.bpf.h"
#include "identity.bpf.h"
#include "marks.bpf.h"
#include "preemption.bpf.h"
#include "settings.bpf.h"
#include "shared_tls.bpf.h"
#include "slots.bpf.h"
#include "tenants.bpf.h"
#include "tls_owners.bpf.h"

/* When enrolment_open() ran. Generations start from it, so that no two instances share one. */
static __u64 instance;
static __u32 retired;

__hidden int enrolment_open(void)
{
	pid_ns_of(bpf_get_current_task_btf(), &daemon_pid_ns);
	shared_tls_recheck_existing();
	instance = bpf_ktime_get_boot_ns();
	return 0;
}

__hidden int enrolment_close(void)
{
	/* Pairs with the barrier in enrol_current(): it sees this flag, or we see its slot. */
	ordered_increment(&retired);
	return slots_revoke_all() ?: marks_retire();
}

__hidden bool enrolment_is_closed(void)
{
	return READ_ONCE(retired);
}

__hidden __u64 enrolment_instance(__u32 table)
{
	return table == HOST_TABLE ? instance : tenant_instance(table);
}

/* Why the task must make real syscalls for now, or ENROL_OK. */
static enum enrol_result fallback_reason(const struct task_struct *task,
					 const struct enrolment *call,
					 const struct admission *admission)
{
	if (enrolment_is_closed())
		return ENROL_STOPPED;
	/* In this order, since a filter that has come is no longer coming. */
	if (!call->allow_seccomp &&
	    (filter_is_coming(task) || seccomp_filter_count(task) != admission->filter_count))
		return ENROL_FILTERED;
	if (hooks_may_be_skipped())
		return ENROL_BUSY;
	if (!tls_is_private(task, call->thread_pointer))
		return ENROL_SHARED_TLS;
	return ENROL_OK;
}

/*
 * Gives the calling thread a slot, or renews the one it has. It takes the generation first and
 * checks afterwards, so any event is either seen by a check or revokes that generation. Renewing
 * revokes nothing, so the preload and the raw runtime can share a slot.
 */
__hidden enum enrol_result enrol_current(struct enrolment *call, const struct admission *admission)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct task_struct *parent = task->real_parent;
	const __u32 table = admission->table;
	/* A parent outside the tenant is 0, and so is any that takes its place. */
	const __u32 parent_tgid =
		table == HOST_TABLE ? parent->tgid : tenant_process_id(task, parent);
	__u32 *parent_exits = exit_counter(table, parent_tgid);
	enum enrol_result result;
	struct pid_ns own;
	struct slot *slot;
	__u32 index;

	slot = slot_claim(task, table, &index);
	if (!slot || !parent_exits)
		return ENROL_FULL;

	/* This may revoke the slot, so it comes before the generation. */
	result = call->is_tls_owner ? tls_owner_claim(task, call->thread_pointer) : ENROL_OK;

	/* Read before the barrier, so before fill_ppid() asks whether the parent is exiting. */
	call->parent_exits = READ_ONCE(*parent_exits);
	call->instance = enrolment_instance(table);
	if (slot->generation < call->instance)
		slot->generation = call->instance;
	call->generation = ordered_add(&slot->generation, 0);

	result = result ?: fallback_reason(task, call, admission);
	/* With a slot it gets the table, and without the table it could not safely try again. */
	if (admission->is_vetted && (result == ENROL_BUSY || result == ENROL_SHARED_TLS)) {
		slot_revoke(slot);
		return result;
	}
	if (result != ENROL_OK) {
		call->instance = 0;
		slot_release(task);
		return result;
	}

	if (!admission->is_vetted)
		slot->filtered |= has_seccomp_filter(task);
	slot->ppid = ID_UNKNOWN;
	pid_ns_of(task, &own);
	call->pid = process_id(task, &own);
	call->tid = thread_id(task, &own);
	if (settings.groups & GROUP_PID) {
		slot->pid = ID_STORE(call->pid);
		slot->tid = ID_STORE(call->tid);
		fill_ppid(slot, task, parent, &own);
	}
	if (settings.groups & GROUP_CREDS)
		fill_creds(slot, task, settings.has_light_hooks);

	if ((settings.groups & GROUP_FILES) && call->watch.is_wanted)
		files_watch(slot, table, call);

	call->groups = settings.groups;
	call->slot = index;
	call->own_activity = (table == HOST_TABLE ? task->tgid : tenant_process_id(task, task)) %
			     CHUNK_ACTIVITIES;
	call->found_a_wait = awaits_a_child(task);
	call->parent_counter = parent_tgid % EXIT_COUNTERS;
	return ENROL_OK;
}

// SPDX-License-Identifier: MIT OR GPL-2.0
/* Giving the current thread a slot. layout.h has the protocol. */
#include "enrolment.bpf.h"

#include "calls/cputime.bpf.h"
#include "calls/files.bpf.h"
#include "preemption.bpf.h"
#include "seccomp/filter_eval.bpf.h"
#include "seccomp/filters.bpf.h"
#include "shared_tls.bpf.h"

/* Renewing a slot revokes nothing, so the preload and the raw runtime can share one. */
static __noinline enum enrol_result claim(const struct enrol_request *request, __u32 table)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct holder *holder = holder_of(task);
	enum enrol_result result;

	if (holder &&
	    (holder->table != table || holder->tls.thread_pointer != request->thread_pointer))
		tls_owner_release(task);
	result = slot_claim(task, table);
	holder = holder_of(task);
	if (result || !holder)
		return result ?: ENROL_BUSY;
	holder->tls.thread_pointer = request->thread_pointer;
	holder->is_traced = !!task->ptrace;
	return request->is_tls_owner ? tls_owner_claim(task, holder) : ENROL_OK;
}

/* Why the task must make real syscalls for now, or ENROL_OK. */
static __noinline enum enrol_result fallback_reason(__u64 thread_pointer, __u32 table)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct table_header *header = header_of(table);

	if (!header || READ_ONCE(header->state) != TABLE_OPEN)
		return ENROL_STOPPED;
	if (filter_is_coming(task) || hooks_may_be_skipped())
		return ENROL_BUSY;
	return tls_is_private(task, thread_pointer) ? ENROL_OK : ENROL_SHARED_TLS;
}

/*
 * It takes the generation first and checks afterwards, so any event is either seen by a check or
 * revokes that generation. Global, so that the verifier walks it once.
 */
__noinline int enrolment_fill(const struct enrol_request *request, struct enrol_reply *reply,
			      __u32 table)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct task_struct *parent = task->real_parent;
	const struct holder *holder = holder_of(task);
	struct slot *slot = slot_of(task);
	const __u32 *parent_exits;
	enum enrol_result result;
	struct pid_ns own;

	if (!request || !reply || !holder || !slot)
		return ENROL_STOPPED;
	reply->slot = holder->index;
	reply->is_traced = holder->is_traced;
	/* A parent outside the tenant is 0, and so is any that takes its place. */
	reply->parent_counter =
		(table == HOST_TABLE ? parent->tgid : tenant_process_id(task, parent)) %
		EXIT_COUNTERS;
	reply->activity =
		(table == HOST_TABLE ? task->tgid : tenant_process_id(task, task)) % ACTIVITIES;
	parent_exits = exit_counter(table, reply->parent_counter);
	/* Read before the barrier, so before fill_ppid() asks whether the parent is exiting. */
	reply->parent_exits = parent_exits ? READ_ONCE(*parent_exits) : 0;
	reply->generation = ordered_add(&slot->generation, 0);
	result = fallback_reason(request->thread_pointer, table);
	if (result)
		return result;

	pid_ns_of(task, &own);
	reply->pid = process_id(task, &own);
	reply->tid = thread_id(task, &own);
	reply->found_a_wait = awaits_a_child(task);
	slot->ppid = ID_UNKNOWN;
	if (settings.groups & GROUP_PID) {
		slot->pid = ID_STORE(reply->pid);
		slot->tid = ID_STORE(reply->tid);
		fill_ppid(slot, task, parent, &own);
		/* Or this counter would vouch for the next parent, once a renewal had stored that.
		 */
		reply->parent_exits -= slot->ppid == ID_UNKNOWN;
	}
	if (settings.groups & GROUP_CREDS)
		fill_creds(slot, task, settings.has_light_hooks);
	if ((settings.groups & GROUP_FILES) && request->watched_fd != NO_WATCH)
		files_watch(slot, table, request->watched_fd, &reply->watch);
	return ENROL_OK;
}

static __noinline enum enrol_result reply_to(const struct enrol_request *request, __u32 table)
{
	struct table_header *header = header_of(table);
	struct tagged_reply tagged = { .tag = 0 };

	tagged.reply.result =
		claim(request, table) ?: enrolment_fill(request, &tagged.reply, table);
	tagged.tag = reply_tag(&tagged, request->key);
	if (header)
		*element(header->replies, request->reply_cell) = tagged;
	return tagged.reply.result;
}

/* A thread without the host's password is served in its tenant's table, or not at all. */
static __noinline int find_table(__u64 password)
{
	struct place place;

	if (password == settings.password)
		return HOST_TABLE;
	return tenant_place(bpf_get_current_task_btf(), &place) ? (int)place.table : -1;
}

__hidden int enrolment_answer(__u64 address)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct enrol_request request;
	struct slot *slot;
	__u32 refused;
	__u64 epoch;
	int table;

	if (bpf_probe_read_user(&request, sizeof(request), (const void *)address))
		return 0;
	/* A read that fails gives zero. */
	bpf_probe_read_user(&epoch, sizeof(epoch), (const void *)request.epoch_address);
	table = find_table(request.password);
	if (epoch != request.epoch || table < 0 || reply_to(&request, table))
		return 0;
	/* Last, since a filter that is no longer coming has come. The thread is still in here. */
	refused = refusals_of_task(task, request.wanted & THREAD_NEEDS, STEPS_IN_A_SYSCALL);
	if (task->thread_info.flags & no_tsc_flag)
		refused |= NEED_CPUTIME;
	slot = slot_of(task);
	return slot ? slot_refuse(slot, refused) : 0;
}

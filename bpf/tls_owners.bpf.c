// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The raw runtime finds a thread's slot by its thread pointer, and libcs give the TLS of a thread
 * that has ended to the next one. That can happen before the exit hook has run: some kernels wake
 * pthread_join() first. So such a thread is recorded as the tenant of its TLS, and loses its slot
 * when another is born there. The preload needs none of this, because libc resets its variables.
 */
#include "tls_owners.bpf.h"

#include "slots.bpf.h"

#define MAX_TENANTS 16384

struct home {
	__u64 mm, thread_pointer;
};

/* To a task's address. Only that task adds or deletes the entry. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TENANTS);
	__type(key, struct home);
	__type(value, __u64);
} tenants SEC(".maps");

/* The way back, since a task has lost its address space by the time that it leaves. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TENANTS);
	__type(key, __u64);
	__type(value, struct home);
} homes SEC(".maps");

__hidden int tenant_leave(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct home *home = bpf_map_lookup_elem(&homes, &key);

	if (!home)
		return 0;
	slot_revoke(slot_of(task));
	bpf_map_delete_elem(&tenants, home);
	bpf_map_delete_elem(&homes, &key);
	return 0;
}

/* Fails while the last tenant is still there. A task that moves revokes its own slot. */
__hidden enum enrol_result tenant_settle(const struct task_struct *task, __u64 thread_pointer)
{
	struct home home = { (__u64)BPF_CORE_READ(task, mm), thread_pointer };
	__u64 key = (__u64)task;
	const __u64 *tenant = bpf_map_lookup_elem(&tenants, &home);

	if (tenant)
		return *tenant == key ? ENROL_OK : ENROL_SHARED_TLS;
	tenant_leave(task);
	if (bpf_map_update_elem(&tenants, &home, &key, BPF_NOEXIST))
		return ENROL_FULL;
	if (!bpf_map_update_elem(&homes, &key, &home, BPF_NOEXIST))
		return ENROL_OK;
	bpf_map_delete_elem(&tenants, &home);
	return ENROL_FULL;
}

__hidden int tenant_evict(const struct task_struct *newborn, __u64 thread_pointer)
{
	struct home home = { (__u64)BPF_CORE_READ(newborn, mm), thread_pointer };
	const __u64 *tenant = bpf_map_lookup_elem(&tenants, &home);

	if (tenant)
		slot_revoke(slot_of((const struct task_struct *)*tenant));
	return 0;
}

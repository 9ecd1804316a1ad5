// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The raw runtime finds a thread's slot by its thread pointer, and libcs give the TLS of a thread
 * that has ended to the next one. That can happen before the exit hook has run: some kernels wake
 * pthread_join() first. So enrolment records such a thread as the owner of its TLS, and the clone
 * hook revokes its slot when a new thread gets that TLS. The preload needs none of this, because
 * libc resets its variables.
 */
#include "tls_owners.bpf.h"

#include "slots.bpf.h"

#define MAX_TLS_OWNERS 16384

struct tls_key {
	__u64 mm, thread_pointer;
};

/* From a TLS block to its owner's address. Only the owner adds or deletes the entry. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TLS_OWNERS);
	__type(key, struct tls_key);
	__type(value, __u64);
} tls_owners SEC(".maps");

/* The reverse, because an exiting task has lost its address space before the hook runs. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TLS_OWNERS);
	__type(key, __u64);
	__type(value, struct tls_key);
} tls_keys SEC(".maps");

__hidden int tls_owner_release(const struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct tls_key *tls = bpf_map_lookup_elem(&tls_keys, &key);

	if (!tls)
		return 0;
	slot_revoke(slot_of(task));
	bpf_map_delete_elem(&tls_owners, tls);
	bpf_map_delete_elem(&tls_keys, &key);
	return 0;
}

/*
 * Makes the task the owner of a TLS block. Fails until the previous owner has released it. A task
 * that owned another block releases that one, which revokes its own slot.
 */
__hidden enum enrol_result tls_owner_claim(const struct task_struct *task, __u64 thread_pointer)
{
	struct tls_key tls = { (__u64)BPF_CORE_READ(task, mm), thread_pointer };
	__u64 key = (__u64)task;
	const __u64 *owner = bpf_map_lookup_elem(&tls_owners, &tls);

	if (owner)
		return *owner == key ? ENROL_OK : ENROL_SHARED_TLS;
	tls_owner_release(task);
	if (bpf_map_update_elem(&tls_owners, &tls, &key, BPF_NOEXIST))
		return ENROL_FULL;
	if (!bpf_map_update_elem(&tls_keys, &key, &tls, BPF_NOEXIST))
		return ENROL_OK;
	bpf_map_delete_elem(&tls_owners, &tls);
	return ENROL_FULL;
}

/* Revokes the slot of whichever thread still owns the TLS that a new child was given. */
__hidden int tls_owner_revoke(const struct task_struct *child, __u64 thread_pointer)
{
	struct tls_key tls = { (__u64)BPF_CORE_READ(child, mm), thread_pointer };
	const __u64 *owner = bpf_map_lookup_elem(&tls_owners, &tls);

	if (owner)
		slot_revoke(slot_of((const struct task_struct *)*owner));
	return 0;
}

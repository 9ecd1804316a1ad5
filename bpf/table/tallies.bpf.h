/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A count that a task raises for a while, in the host's table and in its tenant's: a process in a
 * tenant may have inherited either. A table's reset zeroes its counts, so what was raised before
 * that must not be lowered after it.
 */
#ifndef BYSYSCALL_TALLIES_BPF_H
#define BYSYSCALL_TALLIES_BPF_H

#include "tenants.bpf.h"

struct tally {
	struct share {
		__u64 reset_time;    /* or zero if there is no table */
		__u32 table, offset; /* of a word in struct table */
	} host, tenant;
	__u64 step;
};

/* It is raised by one, at the same offset in both, unless the caller changes that. */
static __always_inline struct tally tally_for(const struct task_struct *task, __u32 offset,
					      struct place *place)
{
	const __u64 tenant_reset = tenant_place(task, place) ? reset_time_of(place->table) : 0;

	return (struct tally){ { reset_time_of(HOST_TABLE), HOST_TABLE, offset },
			       { tenant_reset, place->table, offset },
			       1 };
}

__noinline int share_add(const struct share *share, int change);

static __always_inline int tally_add(const struct tally *tally, int sign)
{
	share_add(&tally->host, sign * (int)tally->step);
	share_add(&tally->tenant, sign * (int)tally->step);
	return 0;
}

/* Only whoever removes the key lowers it. */
static __always_inline int tally_leave(void *map, __u64 key)
{
	const struct tally *known = bpf_map_lookup_elem(map, &key);
	struct tally tally;

	if (!known)
		return 0;
	tally = *known;
	return bpf_map_delete_elem(map, &key) ? 0 : tally_add(&tally, -1);
}

/* Raises it once for each key of a map of tallies. Returns false if it was raised already. */
static __always_inline bool tally_enter(void *map, __u64 key, struct tally *tally)
{
	const struct tally *found = bpf_map_lookup_elem(map, &key);
	const struct tally *known =
		found && found->host.offset == tally->host.offset ? found : NULL;
	const bool is_new_to_host = !known || known->host.reset_time != tally->host.reset_time;
	const bool is_new_to_tenant =
		!known || known->tenant.reset_time != tally->tenant.reset_time;

	if (known)
		tally->step = known->step;
	else if (found)
		tally_leave(map, key);
	if (is_new_to_host)
		share_add(&tally->host, (int)tally->step);
	if (is_new_to_tenant)
		share_add(&tally->tenant, (int)tally->step);
	/* If this fails the counts never fall. Clients then ask the kernel: slow, but right. */
	if (is_new_to_host || is_new_to_tenant)
		bpf_map_update_elem(map, &key, tally, BPF_ANY);
	return !known;
}

#endif

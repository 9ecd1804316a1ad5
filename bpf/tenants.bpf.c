// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Only a privileged process can make a map, so the command makes all the tenants' tables when it
 * starts. One passes to another tenant once it has no slot in use, and nobody can read it any more.
 */
#include "tenants.bpf.h"

#include "settings.bpf.h"

/* In users, while a table changes hands. */
#define CHANGING (1U << 31)

static struct tenant {
	/* A namespace's address can be reused, but not with the same first process. */
	__u64 ns, birth;
	__u64 instance;
	__u32 users; /* slots, and enrolments that are under way */
} tenants[MAX_TABLES];

/* From a namespace's address to its table. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TABLES);
	__type(key, __u64);
	__type(value, __u32);
} tenant_of_ns SEC(".maps");

__hidden struct pid_ns daemon_pid_ns;
__hidden __u32 tenants_ever;

static struct tenant *tenant_at(__u32 table)
{
	barrier_var(table); /* or the compiler drops the mask that the verifier needs */
	return &tenants[table % MAX_TABLES];
}

__hidden bool tenant_place_of(const struct pid *process, struct place *place)
{
	struct pid_ns top;
	const __u32 *table;
	__u64 key;

	place->tgid = pid_ns_at(process, daemon_pid_ns.level + 1, &top);
	key = (__u64)top.ns;
	table = bpf_map_lookup_elem(&tenant_of_ns, &key);
	place->table = table ? *table : HOST_TABLE;
	return table;
}

__hidden __u64 tenant_instance(__u32 table)
{
	return READ_ONCE(tenant_at(table)->instance);
}

__hidden __u32 tenant_process_id(const struct task_struct *member, const struct task_struct *task)
{
	struct pid_ns top;

	pid_ns_at(member->thread_pid, daemon_pid_ns.level + 1, &top);
	return process_id(task, &top);
}

__hidden int tenant_hold(__u32 table)
{
	return table != HOST_TABLE && (ordered_increment(&tenant_at(table)->users) & CHANGING);
}

__hidden int tenant_put(__u32 table)
{
	if (table != HOST_TABLE)
		ordered_add(&tenant_at(table)->users, -1);
	return 0;
}

struct claim {
	__u64 ns, birth;
	__u32 table;
};

static long try_table(__u32 index, struct claim *claim)
{
	__u32 table = index + 1;
	struct tenant *tenant = tenant_at(table);
	const __u32 *known;

	if (__sync_val_compare_and_swap(&tenant->users, 0, CHANGING))
		return 0;
	if (!table_is_unused(table)) {
		ordered_add(&tenant->users, CHANGING);
		return 0;
	}
	known = bpf_map_lookup_elem(&tenant_of_ns, &tenant->ns);
	if (known && *known == table)
		bpf_map_delete_elem(&tenant_of_ns, &tenant->ns);
	if (tenant->instance)
		table_wipe(table);
	tenant->ns = claim->ns;
	tenant->birth = claim->birth;
	tenant->instance = bpf_ktime_get_boot_ns();
	WRITE_ONCE(tenants_ever, true);
	/* If another thread of the tenant has got there first, this table stays idle. */
	if (!bpf_map_update_elem(&tenant_of_ns, &claim->ns, &table, BPF_NOEXIST))
		claim->table = table;
	ordered_add(&tenant->users, CHANGING + (claim->table == table));
	return 1;
}

/* Holds the table that the map names, if it is still this tenant's. */
static enum enrol_result hold_known(const struct claim *claim, __u32 table)
{
	struct tenant *tenant = tenant_at(table);
	const bool is_changing = tenant_hold(table);

	if (!is_changing && tenant->ns == claim->ns && tenant->birth == claim->birth)
		return ENROL_OK;
	/* Its tenant has gone. Whoever clears the address removes the entry, so only one does. */
	if (!is_changing && __sync_val_compare_and_swap(&tenant->ns, claim->ns, 0) == claim->ns)
		bpf_map_delete_elem(&tenant_of_ns, &claim->ns);
	tenant_put(table);
	return ENROL_BUSY;
}

/* For a task below the daemon's namespace. */
static __always_inline struct claim claim_of(const struct task_struct *task)
{
	const struct pid_namespace *ns;
	struct pid_ns top;

	pid_ns_at(task->thread_pid, daemon_pid_ns.level + 1, &top);
	ns = top.ns;
	return (struct claim){ (__u64)ns, BPF_CORE_READ(ns, child_reaper, group_leader, start_time),
			       HOST_TABLE };
}

__hidden __u64 tenant_hash(const struct task_struct *task)
{
	struct claim claim;

	if (task->thread_pid->level <= daemon_pid_ns.level)
		return 0;
	claim = claim_of(task);
	return keyed_hash(claim.ns, claim.birth) | 1;
}

__hidden enum enrol_result tenant_get(const struct task_struct *task, __u32 *table)
{
	struct claim claim;
	const __u32 *known;

	*table = HOST_TABLE;
	if (!process_id(task, &daemon_pid_ns))
		return ENROL_STOPPED;
	if (task->thread_pid->level == daemon_pid_ns.level)
		return ENROL_OK;
	claim = claim_of(task);
	known = bpf_map_lookup_elem(&tenant_of_ns, &claim.ns);
	if (known) {
		*table = *known;
		if (hold_known(&claim, *table) == ENROL_OK)
			return ENROL_OK;
	}
	if (!bpf_map_lookup_elem(&tenant_of_ns, &claim.ns))
		bpf_loop(settings.tenants, try_table, &claim, 0);
	*table = claim.table;
	if (claim.table != HOST_TABLE)
		return ENROL_OK;
	return bpf_map_lookup_elem(&tenant_of_ns, &claim.ns) ? ENROL_BUSY : ENROL_FULL;
}

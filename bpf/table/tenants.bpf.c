// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Only a privileged process can make a map, so the command keeps a few spare tables. A table is a
 * spare again once it has no slot in use, and nobody can read it any more.
 */
#include "tenants.bpf.h"

#define FEWEST_SPARES 8
#define DEEPEST_USER_NS 33

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TABLES);
	__type(key, struct tenant);
	__type(value, __u32);
} tenant_tables SEC(".maps");

/* Of each table: its slots, and the enrolments that are under way. */
static __u32 users[MAX_TABLES];

__hidden struct pid_ns daemon_pid_ns;
__hidden __u32 last_table;

/* Returns the process's id there. */
static __always_inline __u32 tenant_of(const struct pid *process, struct tenant *tenant)
{
	struct pid_ns top;
	const __u32 id = pid_ns_at(process, daemon_pid_ns.level + 1, &top);
	const struct pid_namespace *ns = top.ns;

	tenant->inode = BPF_CORE_READ(ns, ns.inum);
	tenant->birth = BPF_CORE_READ(ns, child_reaper, group_leader, start_time);
	return id;
}

__hidden bool tenant_place_of(const struct pid *process, struct place *place)
{
	struct tenant tenant;
	const __u32 *table;

	place->tgid = tenant_of(process, &tenant);
	table = bpf_map_lookup_elem(&tenant_tables, &tenant);
	place->table = table ? *table : HOST_TABLE;
	return table;
}

__hidden __u32 tenant_process_id(const struct task_struct *member, const struct task_struct *task)
{
	struct pid_ns top;

	pid_ns_at(member->thread_pid, daemon_pid_ns.level + 1, &top);
	return process_id(task, &top);
}

__hidden int table_put(__u32 table)
{
	return !ordered_add(element(users, table), -1);
}

/* Pairs with evict(): it sees our count, or we see that the table has been closed or passed on. */
__hidden bool table_get(__u32 table, const struct task_struct *task)
{
	const struct table_header *header = header_of(table);
	struct place place;

	ordered_increment(element(users, table));
	if (header && READ_ONCE(header->state) == TABLE_OPEN &&
	    (table == HOST_TABLE || (tenant_place(task, &place) && place.table == table)))
		return true;
	table_put(table);
	return false;
}

static int enter_tenant(const struct table_header *header, __u32 table)
{
	if (last_table < table)
		last_table = table;
	return (int)bpf_map_update_elem(&tenant_tables, &header->tenant, &table, BPF_ANY);
}

static long adopt_table(__u32 table, void *unused)
{
	const struct table_header *header = header_of(table);

	table_reset(table);
	if (header && header->tenant.inode)
		enter_tenant(header, table);
	return 0;
}

__hidden int tenants_adopt(void)
{
	pid_ns_of(bpf_get_current_task_btf(), &daemon_pid_ns);
	return bpf_loop(MAX_TABLES, adopt_table, NULL, 0) < 0;
}

static long open_table(__u32 table, void *unused)
{
	table_open(table);
	return 0;
}

__hidden int tenants_open(void)
{
	return bpf_loop(MAX_TABLES, open_table, NULL, 0) < 0;
}

struct survey {
	__u32 owner;
	__u32 busy, owned; /* tables in use, and those of them that are the owner's */
	__u32 spares, first_spare, last_spare;
};

static long survey_table(__u32 index, struct survey *survey)
{
	const __u32 table = index + 1;
	const struct table_header *header = header_of(table);

	if (!header || READ_ONCE(header->state) == TABLE_CLOSED)
		return 0;
	if (READ_ONCE(*element(users, table)) || !table_is_unused(table)) {
		/* Its maker may still have a new one open. */
		if (READ_ONCE(header->state) == TABLE_UNUSED)
			return 0;
		survey->busy++;
		survey->owned += header->owner == survey->owner;
		return 0;
	}
	survey->spares++;
	survey->first_spare = survey->first_spare ?: table;
	survey->last_spare = table;
	return 0;
}

/* Global, so that the verifier walks it once. */
__noinline int survey_tables(struct survey *survey)
{
	struct survey found;

	if (!survey)
		return 0;
	found = *survey;
	bpf_loop(MAX_TABLES - 1, survey_table, &found, 0);
	*survey = found;
	return 0;
}

/* Closes a spare, and takes it from its last tenant. The broker and its helper may both try. */
static struct table_header *evict(__u32 table)
{
	struct table_header *header = header_of(table);
	const __u32 state = header ? ordered_exchange(&header->state, TABLE_CLOSED) : TABLE_CLOSED;

	if (!header || state == TABLE_CLOSED)
		return NULL;
	if (READ_ONCE(*element(users, table)) || !table_is_unused(table)) {
		table_open(table);
		return NULL;
	}
	bpf_map_delete_elem(&tenant_tables, &header->tenant);
	return header;
}

/* Whoever made the outermost user namespace around the tenant, or root if there is none. */
static __u32 owner_of(const struct pid *process)
{
	const struct user_namespace *users_ns;
	const struct pid_namespace *ns;
	struct pid_ns top;

	pid_ns_at(process, daemon_pid_ns.level + 1, &top);
	ns = top.ns;
	users_ns = BPF_CORE_READ(ns, user_ns);
	for (int i = 0; i < DEEPEST_USER_NS && BPF_CORE_READ(users_ns, level) > 1; i++)
		users_ns = BPF_CORE_READ(users_ns, parent);
	return BPF_CORE_READ(users_ns, owner.val);
}

__hidden enum enrol_result tenant_grant(const struct pid *process, struct grant *grant)
{
	struct survey survey = { 0 };
	struct table_header *header;
	struct place place;

	if (tenant_place_of(process, &place)) {
		grant->table = place.table;
		return ENROL_OK;
	}
	survey.owner = owner_of(process);
	survey_tables(&survey);
	/* A user always leaves the others as many tables as it has. */
	if (survey.busy + (survey.owner ? survey.owned : 0) >= settings.tenants)
		return ENROL_FULL;
	header = survey.spares ? evict(survey.first_spare) : NULL;
	if (!header)
		return ENROL_BUSY;
	if (header->tenant.inode)
		table_wipe(survey.first_spare);
	tenant_of(process, &header->tenant);
	header->owner = survey.owner;
	header->reset_time = bpf_ktime_get_boot_ns();
	enter_tenant(header, survey.first_spare);
	table_open(survey.first_spare);
	grant->table = survey.first_spare;
	grant->took_a_spare = true;
	return ENROL_OK;
}

/* Each batch waits for a grace period, so the more tenants there are, the more spares. */
__hidden int tenants_count_spares(struct spare_count *spares)
{
	struct survey survey = { 0 };
	__u32 enough;

	survey_tables(&survey);
	enough = FEWEST_SPARES + survey.busy / 8;
	spares->last_number = settings.tenants;
	spares->lacking = survey.spares <= enough / 2 ? enough - survey.spares : 0;
	spares->surplus =
		survey.spares > enough && evict(survey.last_spare) ? survey.last_spare : HOST_TABLE;
	return 0;
}

// SPDX-License-Identifier: MIT OR GPL-2.0
/* A task's ids, worked out as the kernel's own syscalls do. */
#include "identity.bpf.h"

static const struct upid *upid_at(const struct pid *pid, __u32 level)
{
	return (const void *)address_of(pid) + bpf_core_field_offset(pid->numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* pid_nr_ns(): zero if the namespace cannot see this pid. */
static __u32 pid_number(const struct pid *pid, const struct pid_ns *from)
{
	const struct upid *upid = upid_at(pid, from->level);

	if (from->level > pid->level || BPF_CORE_READ(upid, ns) != from->ns)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

__hidden __u32 pid_ns_at(const struct pid *pid, __u32 level, struct pid_ns *from)
{
	const struct upid *upid = upid_at(pid, level);

	from->level = level;
	from->ns = BPF_CORE_READ(upid, ns);
	return BPF_CORE_READ(upid, nr);
}

__hidden int pid_ns_of(const struct task_struct *task, struct pid_ns *from)
{
	const struct pid *pid = task->thread_pid;

	pid_ns_at(pid, pid->level, from);
	return 0;
}

__hidden __u32 process_id(const struct task_struct *task, const struct pid_ns *from)
{
	return pid_number(task->signal->pids[PIDTYPE_TGID], from);
}

__hidden __u32 thread_id(const struct task_struct *task, const struct pid_ns *from)
{
	return pid_number(task->thread_pid, from);
}

/* The caller has read the exit counter of @parent already. */
__hidden int fill_ppid(struct slot *slot, const struct task_struct *task,
		       const struct task_struct *parent, const struct pid_ns *own)
{
	__u32 ppid;

	/*
	 * A parent counts its exit before its children are reparented. So if it is exiting already,
	 * the task's parent may change with no further count. If it has exited, it may have been
	 * freed while we read it. Either way the id stays unknown.
	 */
	ppid = process_id(parent, own);
	barrier();
	if (!(parent->flags & PF_EXITING) && BPF_CORE_READ(task, real_parent) == parent)
		slot->ppid = ID_STORE(ppid);
	return 0;
}

struct id_search {
	const struct uid_gid_extent *extents;
	__u32 kernel_id;
	stored_id found;
};

static long try_extent(__u32 index, struct id_search *search)
{
	const struct uid_gid_extent *extent = search->extents + index;
	__u32 offset = search->kernel_id - BPF_CORE_READ(extent, lower_first);

	if (offset >= BPF_CORE_READ(extent, count))
		return 0;
	search->found = ID_STORE(BPF_CORE_READ(extent, first) + offset);
	return 1;
}

/*
 * map_id_up(). An unmapped id stays unknown: another process may write the map at any time, and
 * no hook sees that. Once written, a map never changes.
 *
 * Global, with scalar arguments, so that the verifier walks it once.
 */
__noinline int namespace_id(__u64 map_address, __u32 kernel_id)
{
	const struct uid_gid_map *map = (const void *)map_address;
	__u32 count = BPF_CORE_READ(map, nr_extents);
	struct id_search search = { .kernel_id = kernel_id, .found = ID_UNKNOWN };
	__u32 barrier = 0;

	/* Pairs with the write barrier before map_write() sets nr_extents. */
	ordered_increment(&barrier);
	if (count <= INLINE_ID_EXTENTS)
		search.extents = (const void *)map + bpf_core_field_offset(map->extent);
	else
		search.extents = BPF_CORE_READ(map, forward);
	bpf_loop(count, try_extent, &search, 0);
	return (int)search.found;
}

static stored_id id_in(__u64 map_address, __u32 kernel_id)
{
	return map_address ? namespace_id(map_address, kernel_id) : ID_STORE(kernel_id);
}

static void fill_set(struct id_set *set, __u64 map_address, __u32 real, __u32 effective,
		     __u32 saved, bool only_if_equal)
{
	if (only_if_equal && (real != effective || real != saved)) {
		*set = (struct id_set){ 0 };
		return;
	}
	set->ids[ID_REAL] = id_in(map_address, real);
	set->ids[ID_EFFECTIVE] = id_in(map_address, effective);
	set->ids[ID_SAVED] = id_in(map_address, saved);
	set->all_known = set->ids[ID_REAL] && set->ids[ID_EFFECTIVE] && set->ids[ID_SAVED];
}

/* A task needs no capability to swap among its own ids, so the light hooks would not see that. */
__hidden int fill_creds(struct slot *slot, const struct task_struct *task, bool only_if_equal)
{
	const struct cred *cred = task->cred;
	const struct user_namespace *ns = cred->user_ns;
	__u64 uids = 0, gids = 0;

	/* The initial namespace maps every id to itself. */
	if (ns->level) {
		uids = address_of(ns) + bpf_core_field_offset(ns->uid_map);
		gids = address_of(ns) + bpf_core_field_offset(ns->gid_map);
	}
	fill_set(&slot->uid, uids, cred->uid.val, cred->euid.val, cred->suid.val, only_if_equal);
	fill_set(&slot->gid, gids, cred->gid.val, cred->egid.val, cred->sgid.val, only_if_equal);
	return 0;
}

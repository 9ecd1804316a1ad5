// SPDX-License-Identifier: MIT OR GPL-2.0
/* How a task is confined, noted as it makes its calls, since it may be gone by the report. */
#include "obstacles.h"

const volatile __u32 lenience = 1;

#define MOST_FILTERS 64
#define MOST_FORKS 8

static __u64 our_root;
static struct filter_copy no_filter;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_FILTERS);
	__type(key, __u64);
	__type(value, struct filter_copy);
} filters SEC(".maps");

static __u64 root_of(const struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, fs, root.dentry);
}

__hidden int obstacles_note_our_root(void)
{
	our_root = root_of(bpf_get_current_task_btf());
	return 0;
}

struct ascent {
	const struct dentry *dentry;
	const struct mount *mount;
	__u64 goal;
};

static long ascend(__u32 unused, struct ascent *at)
{
	const struct dentry *dentry = at->dentry;
	const struct mount *mount = at->mount;

	if ((__u64)dentry == at->goal)
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		at->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		at->mount = BPF_CORE_READ(mount, mnt_parent);
	} else {
		at->dentry = BPF_CORE_READ(dentry, d_parent);
	}
	return 0;
}

/* A program that calls chroot() for itself leaves its own file outside. */
static bool started_in_other_root(const struct task_struct *task)
{
	const struct file *program = BPF_CORE_READ(task, mm, exe_file);
	struct ascent at = { BPF_CORE_READ(program, f_path.dentry),
			     (const void *)BPF_CORE_READ(program, f_path.mnt) -
				     bpf_core_field_offset(struct mount, mnt),
			     root_of(task) };

	if (at.goal == our_root)
		return false;
	bpf_loop(2 * PATH_PARTS, ascend, &at, 0);
	return (__u64)at.dentry == at.goal;
}

__hidden int origin_at_exec(const struct task_struct *task, struct origin *origin)
{
	origin->filter_count = seccomp_filter_count(task);
	origin->obstacles = started_in_other_root(task) ? OBSTACLE_STARTED_IN_ROOT : 0;
	return 0;
}

/* We have missed the exec. The oldest ancestor that runs the same file is the nearest to it. */
__hidden int origin_guess(const struct task_struct *task, struct origin *origin)
{
	const struct file *program = BPF_CORE_READ(task, mm, exe_file);

	for (int i = 0; i < MOST_FORKS && BPF_CORE_READ(task, real_parent, mm, exe_file) == program;
	     i++)
		task = task->real_parent;
	return origin_at_exec(task, origin);
}

__hidden __u32 obstacles_of(const struct task_struct *task, const struct origin *origin)
{
	__u32 found = origin->obstacles;

	if (seccomp_filter_count(task) > origin->filter_count)
		found |= OBSTACLE_OWN_FILTER;
	if (task->signal->rlim[RLIMIT_NPROC].rlim_cur <= (__u32)task->signal->live.counter &&
	    task->cred->uid.val)
		found |= OBSTACLE_NO_THREADS;
	if (!origin->obstacles && root_of(task) != our_root)
		found |= OBSTACLE_CHROOT;
	return found;
}

__hidden __u64 newest_filter(const struct task_struct *task)
{
	return has_seccomp_filter(task) ? (__u64)BPF_CORE_READ(task, seccomp.filter) : 0;
}

static long copy_filter(__u32 unused, __u64 *address)
{
	const struct seccomp_filter *filter = (const void *)*address;
	struct filter_copy *copy;
	const struct sock_filter *code;
	__u64 length;

	if (!filter || bpf_map_update_elem(&filters, address, &no_filter, BPF_NOEXIST))
		return 1;
	copy = bpf_map_lookup_elem(&filters, address);
	if (!copy)
		return 1;
	code = BPF_CORE_READ(filter, prog, orig_prog, filter);
	length = BPF_CORE_READ(filter, prog, orig_prog, len);
	barrier_var(length); /* or the compiler checks a copy, and Linux 6.1 loses the bound */
	if (length <= BPF_MAXINSNS &&
	    !bpf_probe_read_kernel(copy->code, length * sizeof(*copy->code), code))
		copy->length = length;
	*address = copy->older = (__u64)BPF_CORE_READ(filter, prev);
	return 0;
}

__hidden int filters_copy(__u64 newest)
{
	if (bpf_core_type_exists(struct seccomp_filter))
		bpf_loop(MOST_FILTERS, copy_filter, &newest, 0);
	return 0;
}

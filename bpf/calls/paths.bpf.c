// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Every change to an inode, or to the names in a folder, sets its change time. The hooks see that,
 * and advance the inode's cell. They run before the change shows, so a watch first reads the cell,
 * and then makes sure that no change is under way.
 */
#include "paths.bpf.h"

#include "abi/file_systems.h"
#include "table/tenants.bpf.h"

#define MAX_MOUNTERS 1024
#define AT_FDCWD (-100)

/* A cell's lowest bit says that somebody has watched it. Others' changes then stay unpublished. */
#define WATCHED 1
#define STEP 2

/* The addresses of the tasks in mounter_count. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_MOUNTERS);
	__type(key, __u64);
	__type(value, bool);
} mounters SEC(".maps");

__hidden __u32 mounter_count;

/* Which cells any table has ever watched, and whether that was a tenant's. */
enum {
	BY_HOST = 1,
	BY_TENANT = 2
};
static __u32 watchers[INODE_CELLS];

static __u32 *cell_at(__u32 table, __u32 cell)
{
	__u32(*found)[INODE_CELLS] = chunk_of(table, CHUNK_OF_PART(inodes));

	return found ? element(*found, cell) : NULL;
}

static __u32 cell_for(__u64 first, __u64 second)
{
	return (__u32)(keyed_hash(first, second) >> 32) % INODE_CELLS ?: 1;
}

static long advance_in(__u32 table, const __u32 *index)
{
	__u32 *cell = cell_at(table, *index);

	if (cell && (READ_ONCE(*cell) & WATCHED))
		ordered_add(cell, STEP);
	return 0;
}

/* Global, so that the verifier walks it once. */
__noinline int paths_advance(__u32 index, __u32 whose)
{
	if (whose & BY_TENANT)
		bpf_loop(READ_ONCE(last_table) + 1, advance_in, &index, 0);
	else
		advance_in(HOST_TABLE, &index);
	return 0;
}

/* The caller has passed a barrier since it began its change, which pairs with that in watch_cell().
 */
static int advance(__u32 index)
{
	const __u32 whose = READ_ONCE(*element(watchers, index));

	return whose ? paths_advance(index, whose) : 0;
}

/*
 * In an overlay, a file that has been copied up may come back with another number, and so may a
 * folder if the layers are on several file systems. These share one cell for each type.
 */
static __u64 lasting_number(const struct inode *inode, __u64 number)
{
	const struct ovl_fs *overlay = BPF_CORE_READ(inode, i_sb, s_fs_info);
	const __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

	if (type == S_IFDIR && bpf_core_field_exists(overlay->xino_mode) &&
	    !BPF_CORE_READ(overlay, xino_mode))
		return number;
	/* An inode that is only being loaded has no number yet. */
	return number ? type : 0;
}

/* By number, because an inode that is evicted comes back at another address. */
static __u32 cell_of_inode(const struct inode *inode, __u64 number, __u32 device, __u64 magic)
{
	return cell_for(magic == OVERLAYFS_SUPER_MAGIC ? lasting_number(inode, number) : number,
			device);
}

__hidden int paths_inode_changing(const struct inode *inode)
{
	const struct super_block *system = inode->i_sb;

	return advance(cell_of_inode(inode, inode->i_ino, system->s_dev, system->s_magic));
}

static __u32 cell_of_folder(const struct task_struct *task)
{
	return cell_for((__u64)BPF_CORE_READ(task, fs), 0);
}

__hidden int paths_folder_changed(const struct task_struct *task)
{
	const __u32 index = cell_of_folder(task);

	ordered_add(element(watchers, index), 0);
	return advance(index);
}

__hidden int paths_end_all_watches(void)
{
	return settings.groups & GROUP_PATHS ? advance(CELL_EVERYTHING) : 0;
}

__hidden int mounter_remove(const struct task_struct *task)
{
	__u64 key = (__u64)task;

	if ((settings.groups & GROUP_PATHS) && READ_ONCE(mounter_count) &&
	    !bpf_map_delete_elem(&mounters, &key))
		ordered_add(&mounter_count, -1);
	return 0;
}

/* No hook marks the end of a mount. It is over once its task is seen outside the call. */
__hidden int mounter_check(struct task_struct *task)
{
	__u64 key = (__u64)task;

	if (!(current_class(task) & SYSCALL_MOUNTS) || (task->flags & (PF_EXITING | PF_KTHREAD)))
		return mounter_remove(task);
	if (bpf_map_lookup_elem(&mounters, &key))
		return 0;
	/* If this fails the count never falls. Clients then ask the kernel: slow, but right. */
	bpf_map_update_elem(&mounters, &key, &(bool){ true }, BPF_ANY);
	ordered_increment(&mounter_count);
	return paths_end_all_watches();
}

static bool watch_cell(struct watched_cell *watched, __u32 table, __u32 index)
{
	__u32 *cell = cell_at(table, index);

	if (!cell)
		return false;
	__sync_fetch_and_or(element(watchers, index), table == HOST_TABLE ? BY_HOST : BY_TENANT);
	watched->index = index;
	watched->value = __sync_fetch_and_or(cell, WATCHED) | WATCHED;
	return true;
}

/* A task can swap among its own ids with no capability, and so unseen. */
static bool has_mixed_ids(const struct cred *cred)
{
	const __u32 uid = cred->uid.val, gid = cred->gid.val;

	return (uid ^ cred->euid.val) | (uid ^ cred->suid.val) | (uid ^ cred->fsuid.val) |
	       (gid ^ cred->egid.val) | (gid ^ cred->sgid.val) | (gid ^ cred->fsgid.val);
}

/* Another process can write a namespace's maps at any time, and so change the owners of files. */
static bool lacks_id_maps(const struct user_namespace *ns)
{
	return !ns->uid_map.nr_extents || !ns->gid_map.nr_extents;
}

/* Whether the kernel sets the change time whenever an answer about the inode changes. */
static bool is_vouched_for(const struct inode *inode, unsigned long magic)
{
	return paths_mode_serves(magic) &&
	       !(BPF_CORE_READ(inode, i_flags) & (S_ENCRYPTED | S_AUTOMOUNT));
}

static __u32 traits_of(const struct inode *inode, unsigned long magic)
{
	const __u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	__u32 traits = type == S_IFDIR ? INODE_IS_FOLDER : type == S_IFLNK ? INODE_IS_LINK : 0;

	/* A subvolume can be made read-only with no trace on its inodes. */
	if (magic != BTRFS_SUPER_MAGIC)
		traits |= INODE_HAS_EXACT_WRITABILITY;
	/* An overlay gives the status of an inode in one of its layers, which a copy-up replaces.
	 */
	if (magic == OVERLAYFS_SUPER_MAGIC ||
	    (type != S_IFREG && type != S_IFDIR && type != S_IFLNK) ||
	    (BPF_CORE_READ(inode, i_flags) & S_NOCMTIME))
		return traits;
	/* With coarse times, as in an ext4 with small inodes, not every write sets one. */
	if (type == S_IFREG && BPF_CORE_READ(inode, i_sb, s_time_gran) != 1)
		return traits;
	/* Until then, a write in the same tick as the last does not set the time. */
	if (type == S_IFREG && !(BPF_CORE_READ(inode, i_ctime_nsec) & I_CTIME_QUERIED))
		return traits | INODE_NEEDS_QUERY;
	return traits | INODE_HAS_EXACT_STATUS;
}

static bool is_changing(const struct inode *inode)
{
	const __u32 nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec) & ~I_CTIME_QUERIED;

	if (!bpf_core_field_exists(inode->i_rwsem.count) ||
	    BPF_CORE_READ(inode, i_rwsem.count.counter) ||
	    BPF_CORE_READ(inode, i_dio_count.counter))
		return true;
	/* A store through a mapping takes no lock. It sets the change time, and then the other. */
	return BPF_CORE_READ(inode, i_mapping, i_mmap_writable.counter) > 0 &&
	       (BPF_CORE_READ(inode, i_mtime_nsec) != nanoseconds ||
		BPF_CORE_READ(inode, i_mtime_sec) != BPF_CORE_READ(inode, i_ctime_sec));
}

__hidden enum watch_result paths_watch(struct inode_watch *watch, __u32 table)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct file *file = file_at(task, watch->fd);
	const struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	const struct inode *inode;
	unsigned long magic;

	if (!watch_cell(&watch->everything, table, CELL_EVERYTHING))
		return WATCH_BUSY;
	watch->folder = watch->everything;
	if (watch->fd == AT_FDCWD) {
		if (settings.sees_chdir && !watch_cell(&watch->folder, table, cell_of_folder(task)))
			return WATCH_BUSY;
		mount = BPF_CORE_READ(task, fs, pwd.mnt);
		dentry = BPF_CORE_READ(task, fs, pwd.dentry);
	}
	inode = BPF_CORE_READ(dentry, d_inode);
	magic = BPF_CORE_READ(inode, i_sb, s_magic);
	if (!is_vouched_for(inode, magic))
		return WATCH_FOREIGN_FILE_SYSTEM;
	if (has_mixed_ids(task->cred) || lacks_id_maps(task->cred->user_ns))
		return WATCH_MIXED_IDS;
	if (!watch_cell(&watch->inode, table,
			cell_of_inode(inode, BPF_CORE_READ(inode, i_ino),
				      BPF_CORE_READ(inode, i_sb, s_dev), magic)))
		return WATCH_BUSY;

	mounter_remove(task);
	if (is_changing(inode) || READ_ONCE(mounter_count))
		return WATCH_BUSY;
	/* Only now, since a change that was under way has cleared I_CTIME_QUERIED. */
	watch->traits = traits_of(inode, magic);
	watch->mount = keyed_hash((__u64)mount, 0);
	watch->place = keyed_hash((__u64)mount, (__u64)dentry);
	return WATCH_OK;
}

// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Every change to an inode, or to the names in a folder, sets its change time. The hooks see that,
 * and advance the inode's cell. They run before the change shows, so a watch first reads the cell,
 * and then makes sure that no change is under way.
 */
#include "paths.bpf.h"

#include "abi/file_systems.h"
#include "inode_cells.bpf.h"
#include "overlay.bpf.h"

#define MAX_MOUNTERS 1024
#define AT_FDCWD (-100)

/* The addresses of the tasks in mounter_count. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_MOUNTERS);
	__type(key, __u64);
	__type(value, bool);
} mounters SEC(".maps");

__hidden __u32 mounter_count;

__hidden int paths_inode_changing(const struct inode *inode)
{
	return cell_advance(cell_for(inode->i_ino, inode->i_sb->s_dev));
}

__hidden int paths_inode_leased(const struct inode *inode)
{
	return cell_note_lease(cell_of_inode(inode));
}

__hidden int paths_file_mapped(const struct file *file)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!(BPF_CORE_READ(file, f_mode) & FMODE_WRITE))
		return 0;
	return cell_advance_ordered(cell_of_inode(is_overlay(inode) ? overlay_real(inode) : inode));
}

static __u32 cell_of_folder(const struct task_struct *task)
{
	return cell_for((__u64)BPF_CORE_READ(task, fs), 0);
}

__hidden int paths_folder_changed(const struct task_struct *task)
{
	return cell_advance_ordered(cell_of_folder(task));
}

__hidden int paths_end_all_watches(void)
{
	return settings.groups & GROUP_PATHS ? cell_advance(CELL_EVERYTHING) : 0;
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

static __u32 type_of(const struct inode *inode)
{
	return BPF_CORE_READ(inode, i_mode) & S_IFMT;
}

/* Whether the kernel sets the change time whenever an answer about the inode changes. */
static enum watch_result vouch_for(const struct inode *inode)
{
	const __u32 flags = BPF_CORE_READ(inode, i_flags);

	if (!paths_mode_serves(BPF_CORE_READ(inode, i_sb, s_magic)) || (flags & S_AUTOMOUNT))
		return WATCH_FOREIGN_FILE_SYSTEM;
	return flags & S_ENCRYPTED ? WATCH_ENCRYPTED : WATCH_OK;
}

/* The hook runs before a lease is listed, so a cell that has ever had one counts too. */
static bool may_have_lease(const struct inode *inode)
{
	const struct file_lock_context *locks = BPF_CORE_READ(inode, i_flctx);
	const void *leases = (const void *)locks + bpf_core_field_offset(locks->flc_lease);

	return cell_has_had_lease(cell_of_inode(inode)) ||
	       (locks && BPF_CORE_READ(locks, flc_lease.next) != leases);
}

/* The same for its status, which a write changes too. */
static enum watch_result vouch_for_status(const struct inode *inode)
{
	const __u32 type = type_of(inode);

	if (vouch_for(inode))
		return vouch_for(inode);
	if ((type != S_IFREG && type != S_IFDIR && type != S_IFLNK) ||
	    (BPF_CORE_READ(inode, i_flags) & S_NOCMTIME))
		return WATCH_SPECIAL_FILE;
	if (type != S_IFREG)
		return WATCH_OK;
	/* With coarse times, as in an ext4 with small inodes, not every write sets one. */
	if (BPF_CORE_READ(inode, i_sb, s_time_gran) != 1)
		return WATCH_COARSE_TIMES;
	/* A store sets the time without the lock. A change that loses that race runs no hook. */
	if (BPF_CORE_READ(inode, i_mapping, i_mmap_writable.counter) > 0)
		return WATCH_MAPPED;
	/* An NFS server leaves the times of a file that it has delegated to the client. */
	if (BPF_CORE_READ(inode, i_writecount.counter) > 0 && may_have_lease(inode))
		return WATCH_LEASED;
	/* Until somebody asks for the time, a write in the same tick as the last does not set it.
	 */
	return BPF_CORE_READ(inode, i_ctime_nsec) & I_CTIME_QUERIED ? WATCH_OK : WATCH_BUSY;
}

static bool is_changing(const struct inode *inode)
{
	return !bpf_core_field_exists(inode->i_rwsem.count) ||
	       BPF_CORE_READ(inode, i_rwsem.count.counter) ||
	       BPF_CORE_READ(inode, i_dio_count.counter);
}

static enum watch_result watch_real(struct inode_watch *watch, __u32 table,
				    const struct inode *inode)
{
	if (!cell_watch(&watch->inode, table, cell_of_inode(inode)) || is_changing(inode))
		return WATCH_BUSY;
	/* Only now, since a change that was under way has cleared I_CTIME_QUERIED. */
	watch->status = vouch_for_status(inode);
	/* A subvolume can be made read-only with no trace on its inodes. */
	if (BPF_CORE_READ(inode, i_sb, s_magic) != BTRFS_SUPER_MAGIC)
		watch->traits = INODE_HAS_EXACT_WRITABILITY;
	return WATCH_OK;
}

/* Nothing may change a lower layer, so its names hold on any file system. */
static enum watch_result watch_lower(struct inode_watch *watch, __u32 table,
				     const struct dentry *dentry)
{
	struct copy_up copy;
	enum watch_result result;

	if (!overlay_find_copy_up(dentry, &copy))
		return WATCH_FOREIGN_FILE_SYSTEM;
	result = copy.folder ? vouch_for(copy.folder) : WATCH_OK;
	if (result)
		return result;
	if ((copy.folder && !cell_watch(&watch->copy_up, table, cell_of_inode(copy.folder))) ||
	    overlay_has_begun(&copy))
		return WATCH_BUSY;
	return watch_real(watch, table, overlay_real(BPF_CORE_READ(dentry, d_inode)));
}

static enum watch_result watch_name(struct inode_watch *watch, __u32 table,
				    const struct dentry *dentry)
{
	const struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	const struct inode *real = is_overlay(inode) ? overlay_upper(inode) : inode;
	const enum watch_result result = is_overlay(inode) && !real
						 ? watch_lower(watch, table, dentry)
						 : vouch_for(real) ?: watch_real(watch, table, real);

	if (result || !is_overlay(inode))
		return result;
	if (overlay_has_other_ways_in(inode))
		return WATCH_INDEXED;
	if (!overlay_has_stable_number(inode))
		watch->status = WATCH_UNSTABLE_NUMBER;
	/* The overlay catches up with a change to a layer under its own inode's lock. */
	return is_changing(inode) ? WATCH_BUSY : WATCH_OK;
}

__hidden enum watch_result paths_watch(struct inode_watch *watch, __u32 table)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct file *file = file_at(task, watch->fd);
	const struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	enum watch_result result;
	__u32 type;

	if (has_mixed_ids(task->cred))
		return WATCH_MIXED_IDS;
	if (lacks_id_maps(task->cred->user_ns))
		return WATCH_UNMAPPED_IDS;
	if (!cell_watch(&watch->everything, table, CELL_EVERYTHING))
		return WATCH_BUSY;
	watch->folder = watch->copy_up = watch->everything;
	if (watch->fd == AT_FDCWD) {
		if (!settings.sees_chdir)
			return WATCH_BLIND_TO_CHDIR;
		if (!cell_watch(&watch->folder, table, cell_of_folder(task)))
			return WATCH_BUSY;
		mount = BPF_CORE_READ(task, fs, pwd.mnt);
		dentry = BPF_CORE_READ(task, fs, pwd.dentry);
	}
	result = watch_name(watch, table, dentry);
	if (result)
		return result;
	mounter_remove(task);
	type = type_of(BPF_CORE_READ(dentry, d_inode));
	watch->traits |= type == S_IFLNK ? INODE_IS_LINK : 0;
	watch->mount = keyed_hash((__u64)mount, 0);
	watch->place = keyed_hash((__u64)mount, (__u64)dentry);
	return READ_ONCE(mounter_count) ? WATCH_BUSY : WATCH_OK;
}

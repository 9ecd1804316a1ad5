// SPDX-License-Identifier: MIT OR GPL-2.0
/* Turns addresses into files and offsets at once, since the process may be gone by the report. */
#include "places.h"

#define MOST_FILES 1024
#define VM_EXEC 0x4

const volatile __u32 page_shift = 0;
__u64 lost_samples;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16 << 20);
} samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_FILES);
	__type(key, __u64);
	__type(value, struct file_path);
} paths SEC(".maps");

static struct file_path no_path;

struct path_walk {
	const struct dentry *dentry;
	const struct mount *mount;
	struct file_path *path;
};

static long step_to_parent(__u32 unused, struct path_walk *walk)
{
	const struct dentry *dentry = walk->dentry;
	const struct mount *mount = walk->mount;
	__u32 depth = walk->path->depth;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		return walk->mount == mount;
	}
	if (depth >= PATH_PARTS)
		return 1;
	bpf_probe_read_kernel_str(walk->path->parts[depth], PART_SIZE,
				  BPF_CORE_READ(dentry, d_name.name));
	walk->path->depth++;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	return walk->dentry == dentry;
}

/* Global, with a scalar argument, so that the verifier walks it once. */
__noinline int note_path(__u64 file_address, __u64 id)
{
	const struct file *file = (const void *)file_address;
	struct path_walk walk = { BPF_CORE_READ(file, f_path.dentry),
				  (const void *)BPF_CORE_READ(file, f_path.mnt) -
					  bpf_core_field_offset(struct mount, mnt),
				  NULL };

	if (bpf_map_lookup_elem(&paths, &id) ||
	    bpf_map_update_elem(&paths, &id, &no_path, BPF_NOEXIST))
		return 0;
	walk.path = bpf_map_lookup_elem(&paths, &id);
	if (!walk.path)
		return 0;
	walk.path->inode = BPF_CORE_READ(file, f_inode, i_ino);
	bpf_loop(2 * PATH_PARTS, step_to_parent, &walk, 0);
	return 0;
}

struct lookup {
	__u64 address, file, offset;
};

static long read_area(struct task_struct *task, struct vm_area_struct *area, struct lookup *lookup)
{
	if (BPF_CORE_READ(area, vm_flags) & VM_EXEC) {
		lookup->file = (__u64)BPF_CORE_READ(area, vm_file);
		lookup->offset = lookup->address - BPF_CORE_READ(area, vm_start) +
				 (BPF_CORE_READ(area, vm_pgoff) << page_shift);
	}
	return 0;
}

__noinline int locate(__u64 address, struct place *place)
{
	struct lookup lookup = { .address = address };
	const struct file *file;

	if (!place)
		return 0;
	bpf_find_vma(bpf_get_current_task_btf(), address, read_area, &lookup, 0);
	file = (const void *)lookup.file;
	place->offset = lookup.offset;
	place->file = file ? (__u64)BPF_CORE_READ(file, f_inode) ^
				      BPF_CORE_READ(file, f_inode, i_ino) << 40
			   : 0;
	if (file)
		note_path(lookup.file, place->file);
	return 0;
}

__hidden int send_sample(struct task_struct *task, const struct pt_regs *regs,
			 const struct site_key *key, __u64 weight)
{
	struct sample *sample = bpf_ringbuf_reserve(&samples, sizeof(*sample), 0);
	bool has_link_register = !bpf_core_field_exists(regs->orig_ax);
	__u64 stack = regs->sp - (has_link_register ? sizeof(__u64) : 0);
	struct place place = { 0 };

	if (!sample) {
		__sync_fetch_and_add(&lost_samples, 1);
		return 0;
	}
	sample->key = *key;
	sample->weight = weight;
	locate(key->address, &place);
	sample->site = place;
	for (int i = 0; i < STACK_WORDS; i++) {
		__u64 word = 0;

		if (has_link_register && !i)
			word = regs->regs[30];
		else
			bpf_probe_read_user(&word, sizeof(word),
					    (const void *)stack + i * sizeof(word));
		locate(word, &place);
		sample->stack[i] = place;
	}
	bpf_ringbuf_submit(sample, 0);
	return 0;
}

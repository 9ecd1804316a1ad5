// SPDX-License-Identifier: MIT OR GPL-2.0
/* Which preads the read mode would answer. The rules are those of libbysyscall/io/file. */
#include "obstacles.h"

#include "abi/file_systems.h"

#define MOST_DESCRIPTORS 4096
#define READS_BEFORE_MAPPING 4096
#define READS_BEFORE_FAULTING 24
#define ZONE_PAGE_SIZE 4096
#define ZONE_PAGES 16
#define CELLS 65536

/* Both by a hash. As in the library, a collision or a lost update is harmless. */
static __u16 descriptor_reads[CELLS];
static struct zone {
	__u32 tag;
	__u16 reads, pages;
} zones[CELLS];

static __u16 *reads_of(const struct task_struct *task, __u32 fd)
{
	return &descriptor_reads[mix((__u64)task->tgid << 32 | fd) >> 48];
}

__hidden int reads_forget(const struct task_struct *task, __u32 fd)
{
	*reads_of(task, fd) = 0;
	return 0;
}

static bool is_hot(__u64 file, __u64 page)
{
	__u64 hash = mix(mix(file) + page / ZONE_PAGES);
	struct zone *zone = &zones[hash >> 48];
	__u16 bit = 1 << page % ZONE_PAGES;

	if (zone->tag != (__u32)hash)
		*zone = (struct zone){ .tag = hash };
	if (zone->reads >= READS_BEFORE_FAULTING && (zone->pages & bit))
		return true;
	zone->reads += zone->reads < READS_BEFORE_FAULTING;
	zone->pages |= bit;
	return false;
}

__hidden __u32 reads_count(const struct task_struct *task, const struct file *file,
			   const struct pt_regs *regs)
{
	__u32 fd = syscall_argument(regs, 0);
	__u64 page = syscall_argument(regs, 3) / ZONE_PAGE_SIZE;
	__u16 *reads = reads_of(task, fd);

	if (!read_mode_serves(BPF_CORE_READ(file, f_inode, i_sb, s_magic)))
		return OBSTACLE_FILE_SYSTEM;
	if ((page + 1) * ZONE_PAGE_SIZE >= (__u64)BPF_CORE_READ(file, f_inode, i_size))
		return OBSTACLE_LAST_PAGE;
	if (*reads < READS_BEFORE_MAPPING / lenience / lenience) {
		++*reads;
		return OBSTACLE_COLD_FILE;
	}
	/* A survey would hardly see one page of a large file twice. */
	return fd < MOST_DESCRIPTORS && (lenience > 1 || is_hot((__u64)file + task->tgid, page))
		       ? 0
		       : OBSTACLE_COLD_FILE;
}

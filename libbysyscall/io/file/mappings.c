// SPDX-License-Identifier: MIT
/* Which files can be mapped, and mapping them within BYSYSCALL_MAP_LIMIT. */
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "abi/file_systems.h"
#include "internal.h"

static size_t mapped_bytes;

const char *why_unmappable(int fd, struct stat *status, bool *is_in_memory)
{
	struct statfs system = { .f_type = 0 };

	if (sys(SYS_fstat, fd, status) || !S_ISREG(status->st_mode) ||
	    sys(SYS_fstatfs, fd, &system))
		return "it is not a regular file";
	*is_in_memory = system.f_type == TMPFS_MAGIC;
	/* With huge pages, tmpfs does not fault beyond the end of the file. */
	if (*is_in_memory && (size_t)status->st_blksize > getauxval(AT_PAGESZ))
		return "the file is in tmpfs, and has huge pages";
	if (*is_in_memory && has_holes(status))
		return "the file is in tmpfs, and has holes";
	if (*is_in_memory && !(sys(SYS_fcntl, fd, F_GET_SEALS) & (F_SEAL_SEAL | F_SEAL_WRITE)))
		return "a mapping would keep the file from being sealed";
	return read_mode_serves(system.f_type) ? NULL
					       : "its file system is not served; see modes.md";
}

/* As after mlockall(MCL_FUTURE), however it was called. A locked page cannot be discarded. */
bool mappings_would_be_locked(void)
{
	long probe = sys(SYS_mmap, NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_locked;

	if (sys_failed(probe))
		return probe == -EAGAIN;
	is_locked = sys(SYS_madvise, probe, 1, MADV_DONTNEED) == -EINVAL;
	sys(SYS_munmap, probe, 1);
	return is_locked;
}

/* No MADV_RANDOM: it would make reclaim ignore our reads, and evict the hottest pages. */
static const char *map_range(int fd, size_t offset, size_t size)
{
	long address = sys(SYS_mmap, NULL, size, PROT_READ, MAP_SHARED, fd, offset);

	if (sys_failed(address))
		return NULL;
	sys(SYS_madvise, address, size, MADV_DONTFORK);
	return (const char *)address;
}

/* Takes what is left of the limit, up to @wanted. */
static size_t reserve(size_t wanted)
{
	size_t used = LOAD(mapped_bytes), size;

	do
		size = wanted < options.map_limit - used
			       ? wanted
			       : (options.map_limit - used) / REGION_SIZE * REGION_SIZE;
	while (!__atomic_compare_exchange_n(&mapped_bytes, &used, used + size, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return size;
}

const char *mapping_create(struct mapping *mapping, int fd, off_t file_size)
{
	size_t last_page = file_size ? (file_size - 1) & -getauxval(AT_PAGESZ) : 0;

	if (!regions_create())
		return reason_text(REASON_NO_RESOURCES);
	mapping->size = reserve(last_page);
	if (!mapping->size)
		return last_page ? "BYSYSCALL_MAP_LIMIT has been reached"
				 : "the file is within one page";

	mapping->file_size = file_size;
	mapping->sentinel = map_range(fd, last_page, 1);
	mapping->bytes = mapping->sentinel ? map_range(fd, 0, mapping->size) : NULL;
	if (mapping->bytes) {
		/* This reads one page, where a fault would read those around it too. */
		sys(SYS_madvise, mapping->sentinel, 1, MADV_WILLNEED);
		regions_forget(mapping->bytes, mapping->size);
		return NULL;
	}
	if (mapping->sentinel)
		sys(SYS_munmap, mapping->sentinel, 1);
	__atomic_sub_fetch(&mapped_bytes, mapping->size, __ATOMIC_RELAXED);
	mapping->size = 0;
	return "the file cannot be mapped";
}

void mapping_destroy(struct mapping *mapping)
{
	/* A forked child has not inherited them. */
	if (mapping->bytes && mapping->epoch == LOAD(process.epoch)) {
		sys(SYS_munmap, mapping->bytes, mapping->size);
		sys(SYS_munmap, mapping->sentinel, 1);
	}
	if (mapping->bytes)
		__atomic_sub_fetch(&mapped_bytes, mapping->size, __ATOMIC_RELAXED);
	mapping->bytes = NULL;
	mapping->size = 0;
}

/* SPDX-License-Identifier: MIT */
/* What the read mode's sources share. Each calls only those that are listed before it. */
#ifndef BYSYSCALL_IO_FILE_INTERNAL_H
#define BYSYSCALL_IO_FILE_INTERNAL_H

#include <sys/stat.h>

#include "core/connect/enrol.h"
#include "core/connect/process.h"
#include "file.h"
#include "io/io.h"

#pragma GCC visibility push(hidden)

/* faults.c */
bool faults_arm(void);
/* Returns false if the copy faulted, or if @sentinel does, before it or after. */
bool copy_guarded(const struct iovec *parts, int count, const char *from, size_t size,
		  const char *sentinel);

/* regions.c */
#define REGION_PAGES 16
#define REGION_PAGE_SIZE 4096
#define REGION_SIZE 65536

/* Faulting in a region costs about as much as 10 reads. */
#define READS_BEFORE_FAULTING WARM_UP(24)

struct region {
	uint16_t reads; /* that went to the kernel */
	uint16_t pages; /* a bit for each that those have brought into memory */
};

extern struct region *regions;
extern size_t region_mask;

bool regions_create(void);
void regions_count_read(const char *from, size_t size);
void regions_forget(const char *from, size_t size);

static ALWAYS_INLINE struct region *region_at(const char *address)
{
	return &regions[(uintptr_t)address / REGION_SIZE & region_mask];
}

/* The upper half is the pages in the next region. */
static ALWAYS_INLINE uint32_t pages_of(const char *from, size_t size)
{
	size_t start = (uintptr_t)from % REGION_SIZE;

	return (2U << (start + size - 1) / REGION_PAGE_SIZE) - (1U << start / REGION_PAGE_SIZE);
}

static ALWAYS_INLINE bool regions_are_hot(const char *from, size_t size)
{
	const struct region *region = region_at(from);
	uint32_t unread = pages_of(from, size) & ~(uint32_t)LOAD(region->pages);

	return LOAD(region->reads) >= READS_BEFORE_FAULTING &&
	       (likely(!unread) || !(unread & ~((uint32_t)LOAD(region_at(from + REGION_SIZE)->pages)
						<< REGION_PAGES)));
}

/* mappings.c */
struct mapping {
	const char *bytes;
	size_t size;	      /* up to the file's last page, at most */
	const char *sentinel; /* that page. It faults if the file has been cut short of it. */
	struct watch watch;
	const __u64 *cells;
	uint64_t epoch;
	off_t file_size;
	bool is_in_memory;
};

/* These two return NULL, or why the file must not or cannot be mapped. */
const char *why_unmappable(int fd, struct stat *status, bool *is_in_memory);
const char *mapping_create(struct mapping *mapping, int fd, off_t file_size);
void mapping_destroy(struct mapping *mapping);
bool mappings_would_be_locked(void);

/* Reading a hole in tmpfs through a mapping would fill it. */
static inline bool has_holes(const struct stat *status)
{
	return status->st_blocks * 512 < status->st_size;
}

static ALWAYS_INLINE bool is_current(const struct mapping *mapping)
{
	return __atomic_load_n(&mapping->cells[mapping->watch.cell], __ATOMIC_ACQUIRE) ==
		       mapping->watch.fingerprint &&
	       LOAD(mapping->cells[CELL_WATCH_GENERATION]) == mapping->watch.watch_generation &&
	       mapping->epoch == LOAD(process.epoch);
}

/* files.c */
struct file {
	/* Odd while the mapping changes. Readers check it again after the copy. */
	unsigned int sequence;
	struct mapping mapping;
};

/* A block fits in a page. It is made when one of its files gets hot, and is never freed. */
#define BLOCK_FILES 32
extern struct file *file_blocks[WATCHABLE_DESCRIPTORS / BLOCK_FILES];

static ALWAYS_INLINE struct file *file_at(unsigned int fd)
{
	struct file *block = __atomic_load_n(&file_blocks[fd / BLOCK_FILES], __ATOMIC_ACQUIRE);

	return block ? &block[fd % BLOCK_FILES] : NULL;
}

/* Counts a read that no mapping could serve, and maps the file once there have been enough. */
void file_missed(int fd);
void files_sweep(int spared_fd);

#pragma GCC visibility pop

#endif

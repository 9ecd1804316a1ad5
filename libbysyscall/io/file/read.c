// SPDX-License-Identifier: MIT
/* The copy that stands in for a read, and what a thread checks now and then as it copies. */
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "internal.h"

/* A thread looks for new holes, evicted pages and files that were closed, this often. */
#define READS_BETWEEN_CHECKS 1024

/* Fewer major faults between two checks may well be the program's own. */
#define MANY_MAJOR_FAULTS 8

#define PREFETCHED 1024
#define CACHE_LINE 64

static THREAD_LOCAL unsigned int reads_since_check;
static THREAD_LOCAL long major_faults;

/* After @enough new major faults the file goes back to the kernel, which knows what to read. */
static NOINLINE void check_for_eviction(const struct file *file, long enough)
{
	struct rusage usage = { .ru_majflt = 0 };
	const char *bytes = LOAD(file->mapping.bytes);

	if (sys(SYS_getrusage, RUSAGE_THREAD, &usage))
		return;
	if (bytes && usage.ru_majflt - major_faults >= enough)
		regions_forget(bytes, LOAD(file->mapping.size));
	major_faults = usage.ru_majflt;
}

static NOINLINE void check_periodically(const struct file *file, int fd)
{
	struct stat status = { .st_size = 0 };

	reads_since_check = 0;
	files_sweep(fd);
	/* Some disks, such as those in memory, answer without putting the thread to sleep. */
	if (!file->mapping.is_in_memory)
		check_for_eviction(file, MANY_MAJOR_FAULTS);
	else if (sys(SYS_fstat, fd, &status) || has_holes(&status))
		file_closing(fd);
}

/* The thread is the one that enrolled, with the same descriptor table, and can take a fault. */
static ALWAYS_INLINE bool thread_may_copy(const struct mapping *mapping)
{
	const struct slot *slot;
	uint64_t key = read_begin(&slot);

	return table_load(&slot->descriptor_table) == mapping->watch.table && !mask_in_doubt &&
	       read_valid(key, slot, &process.epoch);
}

/* Takes a consistent copy of the file's mapping, and says whether it can serve the read. */
static ALWAYS_INLINE bool can_serve(const struct file *file, unsigned int sequence,
				    struct mapping *mapping, size_t size, size_t offset)
{
	*mapping = file->mapping;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return !((sequence & 1) | (LOAD(file->sequence) ^ sequence)) && offset < mapping->size &&
	       size <= mapping->size - offset && is_current(mapping) && thread_may_copy(mapping);
}

static bool kernel_agrees(int fd, const struct iovec *parts, int count, size_t offset)
{
	char bytes[1024];

	for (const struct iovec *part = parts; part < parts + count; offset += part++->iov_len)
		for (size_t at = 0, size; at < part->iov_len; at += size) {
			size = part->iov_len - at < sizeof(bytes) ? part->iov_len - at
								  : sizeof(bytes);
			if (sys(SYS_pread64, fd, bytes, size, offset + at) != (long)size ||
			    memcmp(bytes, (const char *)part->iov_base + at, size) != 0)
				return false;
		}
	return true;
}

/* Returns false if the descriptor or the file's size has changed meanwhile. */
static NOINLINE bool check_copy(int fd, const struct mapping *mapping, const struct iovec *parts,
				int count, size_t size, size_t offset)
{
	bool is_valid = true;

	check_begin();
	for (unsigned int tries = 0; is_valid && !kernel_agrees(fd, parts, count, offset);
	     tries++) {
		check_mismatch(tries, "pread");
		is_valid =
			is_current(mapping) && copy_guarded(parts, count, mapping->bytes + offset,
							    size, mapping->sentinel);
	}
	check_end();
	return is_valid;
}

bool file_read(int fd, const struct iovec *parts, int count, size_t size, size_t offset)
{
	unsigned int sequence, interruptions;
	const struct file *file;
	struct mapping mapping;
	const char *from;

	counter_see(COUNTER_PREAD);
	if (!likely(mode_is_on(MODE_READ))) {
		/* During a trial, the mapping is soon wanted again. */
		if (!is_counting())
			file_closing(fd);
		return false;
	}
	if ((unsigned int)fd >= WATCHABLE_DESCRIPTORS || size - 1 >= LONGEST_READ)
		return false;
	file = file_at(fd);
	sequence = file ? __atomic_load_n(&file->sequence, __ATOMIC_ACQUIRE) : 0;
	if (!likely(file && can_serve(file, sequence, &mapping, size, offset))) {
		file_missed(fd);
		return false;
	}
	from = mapping.bytes + offset;
	if (!likely(regions_are_hot(from, size))) {
		regions_count_read(from, size);
		return false;
	}

	/* The copy waits mostly for memory. In a cold region this would only walk page tables. */
	for (size_t line = 0; line < size && line < PREFETCHED; line += CACHE_LINE)
		__builtin_prefetch(from + line);
	pthread_testcancel();
	interruptions = LOAD(self.slot->interruptions);
	if (!copy_guarded(parts, count, from, size, mapping.sentinel)) {
		file_closing(fd);
		return false;
	}
	if ((CHECKED && !check_copy(fd, &mapping, parts, count, size, offset)) ||
	    LOAD(file->sequence) != sequence)
		return false;
	counter_add(COUNTER_PREAD, 1);
	/* The thread left its CPU during the copy, perhaps to wait for the disk. */
	if (!likely(LOAD(self.slot->interruptions) == interruptions))
		check_for_eviction(file, 1);
	if (!likely(++reads_since_check < READS_BETWEEN_CHECKS))
		check_periodically(file, fd);
	return true;
}

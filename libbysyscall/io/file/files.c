// SPDX-License-Identifier: MIT
/* The table of descriptors: when each is watched and mapped, and when it is let go. */
#include <errno.h>
#include <sys/mman.h>

#include "internal.h"

/* Mapping a file costs about as much as 200 reads. */
#define READS_BEFORE_MAPPING WARM_UP(4096)

#define BLOCK_SIZE (BLOCK_FILES * sizeof(struct file))
#define MOST_YIELDS 10000

struct file *file_blocks[WATCHABLE_DESCRIPTORS / BLOCK_FILES];
static uint16_t misses[WATCHABLE_DESCRIPTORS];
static const char *stop_reason;

/* Whoever finds a file busy asks the kernel. */
static bool trylock(struct file *file)
{
	return !(__atomic_fetch_or(&file->sequence, 1, __ATOMIC_SEQ_CST) & 1);
}

static void unlock(struct file *file)
{
	__atomic_add_fetch(&file->sequence, 1, __ATOMIC_RELEASE);
}

static bool is_mapped(const struct file *file)
{
	return file && LOAD(file->mapping.bytes);
}

static bool try_unmap(struct file *file)
{
	if (!trylock(file))
		return false;
	mapping_destroy(&file->mapping);
	unlock(file);
	return true;
}

/* A mapping would keep the file's locks and its space on the disk. */
void file_closing(unsigned int fd)
{
	if (fd >= WATCHABLE_DESCRIPTORS)
		return;
	if (LOAD(misses[fd]))
		STORE(misses[fd], 0);
	if (is_mapped(file_at(fd)))
		try_unmap(file_at(fd));
}

/* The first from @fd up that has an entry, or WATCHABLE_DESCRIPTORS. */
static int next_entry(int fd)
{
	while (fd < WATCHABLE_DESCRIPTORS && !file_at(fd))
		fd += BLOCK_FILES;
	return fd;
}

static void drop_if_stale(int fd)
{
	const struct file *file = file_at(fd);

	if (is_mapped(file) && !is_current(&file->mapping))
		file_closing(fd);
}

/* For the files that were closed behind our back. */
void files_sweep(int spared_fd)
{
	for (int fd = next_entry(0); fd < WATCHABLE_DESCRIPTORS; fd = next_entry(fd + 1))
		if (fd != spared_fd)
			drop_if_stale(fd);
}

/* The signal handlers stay, for the threads that are copying just now. */
void files_stop(const char *why)
{
	int yields = 0;

	STORE(stop_reason, why);
	/* Pairs with trylock() in renew(): it sees the reason, or we see its lock. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	/* Bounded, since we may have interrupted the holder, or a fork left it behind. */
	for (int fd = next_entry(0); fd < WATCHABLE_DESCRIPTORS; fd = next_entry(fd + 1))
		while (!try_unmap(file_at(fd)) && yields++ < MOST_YIELDS)
			sys(SYS_sched_yield);
	if (LOAD(fallback_reasons[COUNTER_PREAD]))
		STORE(fallback_reasons[COUNTER_PREAD], why);
}

static struct file *create_entry(int fd)
{
	struct file *none = NULL;
	long block = sys(SYS_mmap, NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!sys_failed(block) && !__atomic_compare_exchange_n(&file_blocks[fd / BLOCK_FILES],
							       &none, (struct file *)block, false,
							       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		sys(SYS_munmap, block, BLOCK_SIZE);
	return file_at(fd);
}

static const char *watch_descriptor(int fd, struct watch *watch)
{
	enum reason failure = enrol_watching(&self, fd, watch);

	if (!failure && seccomp_may_refuse(NEED_FILES))
		failure = REASON_REFUSED;
	if (failure || !(LOAD(table->header.groups) & options.groups & GROUP_FILES))
		return reason_text(failure
					   ?: options.groups & GROUP_FILES ? REASON_NOT_SERVED
									   : REASON_OPTED_OUT);
	if (!watch->fingerprint)
		return descriptor_reason(watch);
	if (mappings_would_be_locked())
		return "the program has locked its memory";
	if (!faults_arm())
		return "the program keeps us from handling SIGBUS and SIGSEGV";
	mask_in_doubt = false;
	return NULL;
}

/* With the file locked. */
static const char *remap(struct mapping *mapping, int fd, const struct watch *watch)
{
	struct stat status = { .st_size = 0 };
	bool is_in_memory = false, is_same;
	const char *reason = __atomic_load_n(&stop_reason, __ATOMIC_SEQ_CST)
				     ?: why_unmappable(fd, &status, &is_in_memory);

	is_same = !reason && mapping->bytes && watch->fingerprint == mapping->watch.fingerprint &&
		  mapping->epoch == LOAD(process.epoch) && status.st_size >= mapping->file_size &&
		  status.st_size - mapping->file_size <= mapping->file_size / 8;
	if (!is_same)
		mapping_destroy(mapping);
	mapping->watch = *watch;
	mapping->cells = table->descriptors;
	mapping->epoch = LOAD(process.epoch);
	mapping->is_in_memory = is_in_memory;
	return is_same || reason ? reason : mapping_create(mapping, fd, status.st_size);
}

/* Watched first, so that whatever is mapped is the file watched, or else the watch has ended. */
static const char *renew(int fd)
{
	struct watch watch = { 0 };
	const char *reason = LOAD(stop_reason) ?: watch_descriptor(fd, &watch);
	struct file *file;

	/* That may be about this thread alone. */
	if (reason)
		return reason;
	file = file_at(fd) ?: create_entry(fd);
	if (!file)
		return reason_text(REASON_NO_RESOURCES);
	if (!trylock(file))
		return NULL;
	reason = remap(&file->mapping, fd, &watch);
	unlock(file);
	/* files_stop() may have tired of waiting for us. */
	if (LOAD(stop_reason))
		try_unmap(file);
	return reason;
}

void file_missed(int fd)
{
	static const char too_cold[] = "no part of a file was read often enough" MORE_LOAD;
	/* An observer forgets the old reason, and must not wait for the next try to get one. */
	const bool lacks_reason = is_counting() && !LOAD(fallback_reasons[COUNTER_PREAD]);
	uint16_t count = LOAD(misses[fd]) + 1;
	int saved_errno;

	STORE(misses[fd], count);
	if (lacks_reason)
		STORE(fallback_reasons[COUNTER_PREAD], too_cold);
	if (count % READS_BEFORE_MAPPING && !(lacks_reason && count > READS_BEFORE_MAPPING))
		return;
	saved_errno = errno;
	/* If only its watch has ended, this file keeps its mapping and its page tables. */
	files_sweep(fd);
	STORE(fallback_reasons[COUNTER_PREAD], renew(fd) ?: too_cold);
	drop_if_stale(fd);
	errno = saved_errno;
}

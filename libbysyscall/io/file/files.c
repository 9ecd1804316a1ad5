// SPDX-License-Identifier: MIT
/* --io read: pread() on a hot file is a copy from a shared mapping. See docs/io.md. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "buffers.h"
#include "io/io.h"

/* Mapping a file costs about as much as 200 reads, and faulting in a zone as much as 10. */
#define READS_BEFORE_MAPPING 4096
#define READS_BEFORE_FAULTING 24
#define ZONE_SIZE 65536

/* A thread looks for new holes, and for files that were closed, this often. */
#define READS_BETWEEN_CHECKS 1024

/* Beyond this the copy is nearly all of the cost. */
#define LONGEST_READ 32768
#define MOST_PARTS 16
#define PREFETCHED 1024
#define CACHE_LINE 64

struct mapping {
	const char *bytes;
	size_t size;	      /* up to the file's last page, at most */
	const char *sentinel; /* that page. It faults if the file has been cut short of it. */
	uint8_t *heat;	      /* reads by zone */
	struct watch watch;
	const __u64 *cells;
	uint64_t epoch;
	off_t file_size;
	bool is_in_memory;
};

struct file {
	/* Odd while the mapping changes. Readers check it again after the copy. */
	unsigned int sequence;
	unsigned int misses;
	struct mapping mapping;
};

static struct file files[WATCHABLE_DESCRIPTORS];
static unsigned int descriptor_limit;
static size_t mapped_bytes;
static THREAD_LOCAL unsigned int reads_since_check;

/* Nobody waits for a file: whoever finds it busy asks the kernel. */
static bool trylock(struct file *file)
{
	return !(__atomic_fetch_or(&file->sequence, 1, __ATOMIC_SEQ_CST) & 1);
}

static void unlock(struct file *file)
{
	__atomic_add_fetch(&file->sequence, 1, __ATOMIC_RELEASE);
}

static size_t heat_size(size_t size)
{
	return size / ZONE_SIZE + 1;
}

static void unmap(struct mapping *mapping)
{
	/* A forked child has not inherited them. */
	if (mapping->bytes && mapping->epoch == LOAD(process->epoch)) {
		sys(SYS_munmap, mapping->bytes, mapping->size);
		sys(SYS_munmap, mapping->sentinel, 1);
	}
	if (mapping->bytes)
		__atomic_sub_fetch(&mapped_bytes, mapping->size, __ATOMIC_RELAXED);
	mapping->bytes = NULL;
	mapping->size = 0;
}

/* A mapping would keep the file's locks and its space on the disk. */
void file_closing(unsigned int fd)
{
	if (fd >= WATCHABLE_DESCRIPTORS)
		return;
	if (LOAD(files[fd].misses))
		STORE(files[fd].misses, 0);
	if (LOAD(files[fd].mapping.bytes) && trylock(&files[fd])) {
		unmap(&files[fd].mapping);
		unlock(&files[fd]);
	}
}

static ALWAYS_INLINE bool is_current(const struct mapping *mapping)
{
	return __atomic_load_n(&mapping->cells[mapping->watch.cell], __ATOMIC_ACQUIRE) ==
		       mapping->watch.fingerprint &&
	       LOAD(mapping->cells[CELL_DOUBTS]) == mapping->watch.doubts &&
	       mapping->epoch == LOAD(process->epoch);
}

/* For the files that were closed behind our back. */
static void sweep(void)
{
	for (unsigned int fd = 0; fd < LOAD(descriptor_limit); fd++)
		if (LOAD(files[fd].mapping.bytes) && !is_current(&files[fd].mapping))
			file_closing(fd);
}

/* Reading a hole in tmpfs through a mapping would fill it. */
static bool has_holes(const struct stat *status)
{
	return status->st_blocks * 512 < status->st_size;
}

static const char *objection_to(int fd, struct stat *status, bool *is_in_memory)
{
	struct statfs system = { .f_type = 0 };

	if (sys(SYS_fstat, fd, status) || !S_ISREG(status->st_mode) ||
	    sys(SYS_fstatfs, fd, &system))
		return "it is not a regular file";
	*is_in_memory = system.f_type == TMPFS_MAGIC;
	/* With huge pages, tmpfs does not fault beyond the end of the file. */
	if (*is_in_memory &&
	    (has_holes(status) || (size_t)status->st_blksize > getauxval(AT_PAGESZ)))
		return "the file is in tmpfs, and has holes or huge pages";
	if (*is_in_memory && !(sys(SYS_fcntl, fd, F_GET_SEALS) & (F_SEAL_SEAL | F_SEAL_WRITE)))
		return "a mapping would keep the file from being sealed";
	if (*is_in_memory || system.f_type == EXT4_SUPER_MAGIC ||
	    system.f_type == XFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC ||
	    system.f_type == F2FS_SUPER_MAGIC)
		return NULL;
	return "its file system is not tmpfs, ext4, XFS, Btrfs or F2FS";
}

static const char *map_range(int fd, size_t offset, size_t size)
{
	long address = sys(SYS_mmap, NULL, size, PROT_READ, MAP_SHARED, fd, offset);

	if (sys_failed(address))
		return NULL;
	sys(SYS_madvise, address, size, MADV_DONTFORK);
	sys(SYS_madvise, address, size,
	    MADV_RANDOM); /* read no more from the disk than was asked */
	return (const char *)address;
}

/* Takes what is left of the limit, up to @wanted. */
static size_t reserve(size_t wanted)
{
	size_t used = LOAD(mapped_bytes), size;

	do
		size = wanted < map_limit - used ? wanted
						 : (map_limit - used) / ZONE_SIZE * ZONE_SIZE;
	while (!__atomic_compare_exchange_n(&mapped_bytes, &used, used + size, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return size;
}

static const char *map(struct mapping *mapping, int fd, off_t file_size)
{
	size_t last_page = file_size ? (file_size - 1) & -getauxval(AT_PAGESZ) : 0;
	long heat;

	/* One for good, since a reader may be counting in it. Unused, it takes no memory. */
	if (!mapping->heat) {
		heat = sys(SYS_mmap, NULL, heat_size(map_limit), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (sys_failed(heat))
			return reason_text(REASON_NO_RESOURCES);
		mapping->heat = (uint8_t *)heat;
	}
	sys(SYS_madvise, mapping->heat, heat_size(map_limit), MADV_DONTNEED);
	mapping->size = reserve(last_page);
	if (!mapping->size)
		return last_page ? "BYSYSCALL_MAP_LIMIT has been reached"
				 : "the file is within one page";

	mapping->file_size = file_size;
	mapping->sentinel = map_range(fd, last_page, 1);
	mapping->bytes = mapping->sentinel ? map_range(fd, 0, mapping->size) : NULL;
	if (mapping->bytes)
		return NULL;
	if (mapping->sentinel)
		sys(SYS_munmap, mapping->sentinel, 1);
	__atomic_sub_fetch(&mapped_bytes, mapping->size, __ATOMIC_RELAXED);
	mapping->size = 0;
	return "the file cannot be mapped";
}

static const char *watch_descriptor(int fd, struct watch *watch)
{
	enum reason failure;

	*watch = (struct watch){ .is_wanted = true, .fd = fd };
	failure = seccomp_forbids() ? REASON_SECCOMP : enrol(watch);
	if (failure || !(self.groups & options.groups & GROUP_FILES))
		return reason_text(failure
					   ?: options.groups & GROUP_FILES ? REASON_NOT_SERVED
									   : REASON_OPTED_OUT);
	if (!watch->fingerprint)
		return "the file has O_DIRECT, or the thread blocks SIGBUS or SIGSEGV";
	if (!faults_arm())
		return "the program ignores SIGBUS or SIGSEGV, or handles them in an unusual way";
	mask_in_doubt = false;
	return NULL;
}

/* Watched first, so that whatever is mapped is the file watched, or else the watch has ended. */
static const char *renew(struct file *file, int fd)
{
	struct mapping *mapping = &file->mapping;
	struct stat status = { .st_size = 0 };
	struct watch watch;
	const char *excuse = watch_descriptor(fd, &watch);
	bool is_in_memory = false, is_same;

	/* That may be about this thread alone. */
	if (excuse || !trylock(file))
		return excuse;
	excuse = objection_to(fd, &status, &is_in_memory);
	is_same = !excuse && mapping->bytes && watch.fingerprint == mapping->watch.fingerprint &&
		  mapping->epoch == LOAD(process->epoch) && status.st_size >= mapping->file_size &&
		  status.st_size - mapping->file_size <= mapping->file_size / 8;
	if (!is_same)
		unmap(mapping);
	mapping->watch = watch;
	mapping->cells = self.cells;
	mapping->epoch = LOAD(process->epoch);
	mapping->is_in_memory = is_in_memory;
	if (!is_same && !excuse)
		excuse = map(mapping, fd, status.st_size);
	if (LOAD(descriptor_limit) <= (unsigned int)fd)
		STORE(descriptor_limit, fd + 1);
	unlock(file);
	return excuse;
}

static NOINLINE void miss(struct file *file, int fd)
{
	unsigned int misses = LOAD(file->misses) + 1;
	int saved_errno = errno;

	STORE(file->misses, misses);
	if (misses == 1 && options.stats && !LOAD(excuses[TALLY_PREAD]))
		STORE(excuses[TALLY_PREAD], "no part of a file was read often enough");
	if (misses % READS_BEFORE_MAPPING)
		return;
	sweep();
	STORE(excuses[TALLY_PREAD], renew(file, fd) ?: "no part of a file was read often enough");
	errno = saved_errno;
}

static NOINLINE void check_for_holes(const struct file *file, int fd)
{
	struct stat status = { .st_size = 0 };

	reads_since_check = 0;
	sweep();
	if (file->mapping.is_in_memory && (sys(SYS_fstat, fd, &status) || has_holes(&status)))
		file_closing(fd);
}

/* The thread is the one that enrolled, with the same descriptor table, and can take a fault. */
static ALWAYS_INLINE bool thread_may_copy(const struct mapping *mapping)
{
	const struct slot *slot;
	uint64_t key = read_begin(&slot);

	return table_load(&slot->descriptor_table) == mapping->watch.table && !mask_in_doubt &&
	       LOAD(self.cells) == mapping->cells && read_valid(key, slot, &LOAD(process)->epoch);
}

static ALWAYS_INLINE bool read_mapped(int fd, const struct iovec *parts, int count, size_t size,
				      size_t offset)
{
	struct file *file;
	struct mapping mapping;
	unsigned int sequence;
	uint8_t *heat;

	if (!(LOAD(io_modes) & MODE_READ) || (unsigned int)fd >= WATCHABLE_DESCRIPTORS ||
	    size - 1 >= LONGEST_READ)
		return false;
	file = &files[fd];
	sequence = __atomic_load_n(&file->sequence, __ATOMIC_ACQUIRE);
	mapping = file->mapping;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (((sequence & 1) | (LOAD(file->sequence) ^ sequence)) || offset >= mapping.size ||
	    size > mapping.size - offset || !is_current(&mapping) || !thread_may_copy(&mapping)) {
		miss(file, fd);
		return false;
	}

	heat = &mapping.heat[offset / ZONE_SIZE];
	if (!likely(LOAD(*heat) >= READS_BEFORE_FAULTING)) {
		STORE(*heat, LOAD(*heat) + 1);
		return false;
	}
	/* The copy waits mostly for memory. In a cold zone this would only walk page tables. */
	for (size_t line = 0; line < size && line < PREFETCHED; line += CACHE_LINE)
		__builtin_prefetch(mapping.bytes + offset + line);
	pthread_testcancel();
	if (!copy_guarded(parts, count, mapping.bytes + offset, size, mapping.sentinel)) {
		file_closing(fd);
		return false;
	}
	if (LOAD(file->sequence) != sequence)
		return false;
	tally(TALLY_PREAD, 1);
	if (!likely(++reads_since_check < READS_BETWEEN_CHECKS))
		check_for_holes(file, fd);
	return true;
}

static ssize_t wrap_pread(int fd, void *buffer, size_t size, off_t offset)
{
	if (read_mapped(fd, &(struct iovec){ buffer, size }, 1, size, offset))
		return (ssize_t)size;
	return NEXT(pread)(fd, buffer, size, offset);
}
WRAP(pread, wrap_pread);
WRAP(pread64, wrap_pread);

static ssize_t wrap_pread_checked(int fd, void *buffer, size_t size, off_t offset, size_t room)
{
	check_room(size, room);
	return wrap_pread(fd, buffer, size, offset);
}
WRAP(__pread_chk, wrap_pread_checked);
WRAP(__pread64_chk, wrap_pread_checked);

/* The last that the kernel could read. */
static THREAD_LOCAL const struct iovec *known_list;

/* Zero if we should not look at the list, or serve it. */
static size_t total_size(const struct iovec *parts, int count)
{
	size_t size = 0;

	if (!parts || count < 1 || count > MOST_PARTS ||
	    (stack_distance(parts) >= NEARBY_STACK && parts != known_list))
		return 0;
	for (int i = 0; i < count; i++)
		size += parts[i].iov_len <= LONGEST_READ ? parts[i].iov_len : LONGEST_READ + 1;
	return size;
}

static ssize_t wrap_preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	size_t size = total_size(parts, count);
	ssize_t result;

	if (read_mapped(fd, parts, count, size, offset))
		return (ssize_t)size;
	result = NEXT(preadv)(fd, parts, count, offset);
	if (result > 0 && !size)
		known_list = parts;
	return result;
}
WRAP(preadv, wrap_preadv);
WRAP(preadv64, wrap_preadv);

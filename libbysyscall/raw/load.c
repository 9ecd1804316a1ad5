// SPDX-License-Identifier: MIT
/* Maps a shared object from its record: a hook that needs no libc, or the dynamic loader. */
#include <fcntl.h>

#include "runtime.h"

size_t loaded_size(const struct record *record)
{
	const Elf64_Phdr *segments = record_part(record, record->segments.offset);
	size_t size = 0;

	for (const Elf64_Phdr *at = segments; at < segments + record->segments.count; at++)
		if (at->p_vaddr + at->p_memsz > size)
			size = at->p_vaddr + at->p_memsz;
	return ALIGN_UP(size, page_size);
}

/* The pages beyond the file's part are there already, and zero. */
static bool load_segment(uint8_t *base, long fd, const Elf64_Phdr *segment)
{
	const size_t slack = segment->p_vaddr % page_size,
		     end = segment->p_vaddr + segment->p_filesz;
	const int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			       (segment->p_flags & PF_X ? PROT_EXEC : 0);

	if (segment->p_flags & PF_W)
		return !(segment->p_flags & PF_X) &&
		       sys(SYS_pread64, fd, base + segment->p_vaddr, segment->p_filesz,
			   segment->p_offset) == (long)segment->p_filesz;
	return !sys_failed(sys(SYS_mmap, base + segment->p_vaddr - slack,
			       end - segment->p_vaddr + slack, protection, MAP_PRIVATE | MAP_FIXED,
			       fd, segment->p_offset - slack));
}

static bool is_recorded_file(long fd, const struct record *record)
{
	struct stat file = { .st_ino = 0 };
	struct key key;

	sys(SYS_fstat, fd, &file);
	key = key_of(&file, record->key.question, 0);
	return !memcmp(&key, &record->key, sizeof(key));
}

bool load_file(const char *path, const struct record *record, struct range *loaded)
{
	const Elf64_Phdr *segments = record_part(record, record->segments.offset);
	const long fd = sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	const size_t size = loaded_size(record);
	uint8_t *base = is_recorded_file(fd, record) ? map_memory(size) : NULL;
	bool is_whole = base;

	for (size_t i = 0; is_whole && i < record->segments.count; i++)
		is_whole = load_segment(base, fd, &segments[i]);
	sys(SYS_close, fd);
	if (is_whole)
		*loaded = (struct range){ base, base + size };
	else if (base)
		sys(SYS_munmap, base, size);
	return is_whole;
}

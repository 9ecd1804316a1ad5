// SPDX-License-Identifier: MIT
/*
 * Usage: bysyscall-scan CACHE QUESTION ADDRESS <FILE
 *
 * Adds a record to the cache. As a process of its own, it takes none of the program's memory, and
 * a file that defeats it harms nobody.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "messages.h"
#include "scan.h"
#include "sites.h"

static struct cache *cache;
static int library_folder;

static const struct record *publish(const struct record *head, const char *bytes, size_t size)
{
	uint64_t at = __atomic_fetch_add(&cache->used, size, __ATOMIC_RELAXED);
	uint32_t *bucket = &cache->buckets[bucket_of_key(&head->key)];
	struct record *record;

	if (at + size > CACHE_ROOM)
		return NULL;
	record = memcpy(cache->records + at, bytes, size);
	*record = *head;
	while (!__atomic_compare_exchange_n(bucket, &record->next, sizeof(*cache) + at, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		continue;
	return record;
}

static const struct record *add_record(struct key key, const struct image *image)
{
	const struct record *record = NULL;
	char *bytes;
	size_t size;
	struct draft draft = { { .key = key }, allocated(open_memstream(&bytes, &size)) };
	bool has_failed;

	draft_add(&draft, &draft.head, sizeof(draft.head), 1);
	describe(&draft, image);
	has_failed = ferror(draft.stream);
	if (!fclose(draft.stream) && !has_failed)
		record = publish(&draft.head, bytes, size);
	free(bytes);
	return record;
}

static void scan_file(int fd, enum question question, uint64_t address);

static void scan_path(int folder, const char *path)
{
	int fd = openat(folder, path, O_RDONLY | O_NONBLOCK);

	scan_file(fd, ABOUT_CODE, 0);
	close(fd);
}

/* Each would otherwise start the scanner again. Most are beside our libc, and a wrong guess is
 * harmless. */
static void scan_dependencies(const struct image *image, const struct record *record)
{
	Elf64_Dyn entry;

	if (record->interpreter.count)
		scan_path(AT_FDCWD, record_string(record, record->interpreter));
	for (size_t i = 0; image_dynamic(image, i, &entry); i++)
		if (entry.d_tag == DT_NEEDED)
			scan_path(library_folder, image_dynamic_string(image, entry.d_un.d_val));
}

static void scan_file(int fd, enum question question, uint64_t address)
{
	const struct record *record;
	struct image image;
	struct stat file;
	struct key key;

	if (fstat(fd, &file) || !S_ISREG(file.st_mode))
		return;
	key = key_of(&file, question, address);
	if (cache_find(cache, &key))
		return;
	errno = 0;
	if (image_open(&image, fd)) {
		/* A record lasts, and a lack of memory may not. */
		if (errno != ENOMEM)
			add_record(key, NULL);
		return;
	}
	record = add_record(key, &image);
	if (record && question == ABOUT_CODE)
		scan_dependencies(&image, record);
	image_close(&image);
}

/* Ours is the same as the program's. libelf wants memory that it could write to. */
static void scan_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	const struct key key = { .question = ABOUT_VDSO };
	struct image image;
	size_t size;
	void *copy;

	if (!header || cache_find(cache, &key))
		return;
	size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	copy = memcpy(allocated(malloc(size)), header, size);
	add_record(key, image_open_memory(&image, copy, size) ? NULL : &image);
	free(copy);
}

static int open_library_folder(void)
{
	Dl_info libc;

	if (!dladdr(gnu_get_libc_version(), &libc))
		return -1;
	return open(dirname(strdupa(libc.dli_fname)), O_PATH);
}

int main(int argc, char **argv)
{
	int id = argc == 4 ? (int)strtol(argv[1], NULL, 10) : -1;
	enum question question;

	if (!cache_is_ours(id))
		return -fail("this is a helper of 'bysyscall run --raw'; use that");
	cache = shmat(id, NULL, 0);
	if (cache == (void *)-1)
		return EXIT_FAILURE;

	question = strtol(argv[2], NULL, 10);
	library_folder = open_library_folder();
	scan_vdso();
	if (question != ABOUT_VDSO)
		scan_file(STDIN_FILENO, question, strtoull(argv[3], NULL, 10));
	return EXIT_SUCCESS;
}

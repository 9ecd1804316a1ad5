/* SPDX-License-Identifier: MIT */
/* What the scanner tells the runtime about a file. */
#ifndef BYSYSCALL_RAW_RECORD_H
#define BYSYSCALL_RAW_RECORD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "frame.h"
#include "inject/cache.h"

/* Raise CACHE_VERSION whenever anything here changes. */
#define UNKNOWN_NUMBER (-1)

enum question {
	ABOUT_CODE,	/* a file's segments and sites */
	ABOUT_VDSO,	/* there is no file */
	ABOUT_HOOK,	/* its segments, and how to link it if it needs no libc */
	ABOUT_FUNCTION, /* whether the one at an address in a hook is fast */
};

/* Unlike a build id, this changes when a file is edited, and every file has one. */
struct key {
	uint64_t device, inode, size, change_time;
	uint64_t question, address;
};

/* An array, so many bytes into the record. */
struct span {
	uint32_t offset, count;
};

struct record {
	struct key key;
	uint32_t next; /* in the bucket, so many bytes into the cache */
	bool is_go, relocates_text, guards_branches;
	bool needs_libc; /* the hook, or some path through the function */
	/* Why the file is of no use, or the function is slow. A string, unless empty. */
	struct span objection;
	struct span interpreter; /* likewise */
	struct span segments;	 /* of Elf64_Phdr: the loaded ones */
	struct span sites;
	struct span relocations, constructors; /* the latter's offset is an address in the hook */
	struct span imports;
	uint64_t entry; /* for a hook, bysyscall_hook_init() */
};

/* A syscall instruction. Positions are offsets in the file. */
struct recorded_site {
	uint32_t syscall;
	/* The instruction that a jump replaces, or 0 if none can be. */
	uint32_t lead;
	/* If that is too short, the padding that it jumps through. Else 0. */
	uint32_t padding;
	int32_t number;
	uint32_t checksum;
	/*
	 * The instructions from the lead up to the syscall, as they would be if the stub stood at
	 * the lead. After them comes one byte for each 32-bit distance in them: where it is.
	 */
	uint32_t code;
	uint8_t code_size, distance_count;
	/* So many bytes of them can run again from the lead, and change nothing. */
	uint8_t restartable_size;
	/* After so many, none branches away. */
	uint8_t branching_size;
};

#define FOR_EACH_HOOK_IMPORT(X) \
	X(bysyscall_subscribe)  \
	X(bysyscall_on_new_task) X(bysyscall_thread_word) X(bysyscall_name) X(bysyscall_number)
#define IMPORT_ENUMERATOR(name) FROM_##name,
enum origin {
	FROM_ZERO,
	FROM_BASE,
	FOR_EACH_HOOK_IMPORT(IMPORT_ENUMERATOR)
};

/* The word at an address in a hook becomes the sum of the other two. */
struct relocation {
	uint64_t address, origin, addend;
};

/* A function that a hook calls through the word at this address. */
struct import {
	uint64_t slot;
	char name[24]; /* or its start */
};

/* The one import that needs neither the hook's context nor its lock. */
#define THREAD_WORD_NAME "bysyscall_thread_word"

static inline const void *record_part(const struct record *record, uint32_t offset)
{
	return (const char *)record + offset;
}

static inline const char *record_string(const struct record *record, struct span string)
{
	return string.count ? record_part(record, string.offset) : NULL;
}

static inline struct key key_of(const struct stat *file, enum question question, uint64_t address)
{
	return (struct key){
		file->st_dev,  file->st_ino,
		file->st_size, file->st_ctim.tv_sec * 1000000000ULL + file->st_ctim.tv_nsec,
		question,      address
	};
}

static inline unsigned int bucket_of_key(const struct key *key)
{
	return key->inode % CACHE_BUCKETS;
}

static inline const struct record *cache_find(const struct cache *cache, const struct key *key)
{
	const struct record *record;

	for (uint32_t at = __atomic_load_n(&cache->buckets[bucket_of_key(key)], __ATOMIC_ACQUIRE);
	     at; at = record->next) {
		record = (const void *)((const char *)cache + at);
		if (!memcmp(&record->key, key, sizeof(*key)))
			return record;
	}
	return NULL;
}

/* Of the bytes that a patch relies on. A file can change twice within one tick of its clock. */
static inline uint32_t site_checksum(const uint8_t *file, const struct recorded_site *site)
{
	uint32_t sum = 0;

	for (uint32_t at = site->lead; at < site->syscall + SYSCALL_SIZE; at++)
		sum = sum * 257 + file[at];
	for (uint32_t i = 0; site->padding && i < JUMP_SIZE; i++)
		sum = sum * 257 + file[site->padding + i];
	return sum;
}

#endif

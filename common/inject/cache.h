/* SPDX-License-Identifier: MIT */
/*
 * The cache of what the scanner has found is a System V segment, which needs no descriptor: the
 * next program attaches it by its id. Only the scanner attaches it for writing, so a child that
 * drops privilege cannot change it. libbysyscall/raw/record.h has what is in it.
 */
#ifndef BYSYSCALL_INJECT_CACHE_H
#define BYSYSCALL_INJECT_CACHE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/shm.h>

#include "sys.h"

/* Raise this whenever the format changes. It gives the segment a size of its own. */
#define CACHE_VERSION 2
#define CACHE_SIZE ((256 << 10) - CACHE_VERSION)
#define CACHE_BUCKETS 256

struct cache {
	uint32_t buckets[CACHE_BUCKETS];
	uint64_t used; /* beyond the room, once a record has not fitted */
	char records[];
};

#define CACHE_ROOM (CACHE_SIZE - sizeof(struct cache))

/* In another IPC namespace, or after a change of user, the id may name a stranger's segment. */
static inline bool cache_is_ours(int id)
{
	struct shmid_ds segment = { .shm_segsz = 0 };

	return !sys(SYS_shmctl, id, IPC_STAT, &segment) && segment.shm_segsz == CACHE_SIZE &&
	       (segment.shm_perm.mode & ~(SHM_LOCKED | SHM_DEST)) == 0600 &&
	       segment.shm_perm.cuid == sys(SYS_geteuid);
}

#endif

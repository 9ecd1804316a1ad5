// SPDX-License-Identifier: MIT
/*
 * Scanning libc takes longer than all else that `run --raw` does. So while the daemon runs, each
 * user's runs share a cache. Without one, the runtime makes a cache that ends with its programs.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "inject/cache.h"
#include "inject/follow.h"
#include "lasting_cache.h"

#define KEY_MARK 0x62000000
#define KEY_VARIETY 0xffffff

/* Half is left for the run that is starting. */
static bool has_room(int id)
{
	const struct cache *cache = shmat(id, NULL, SHM_RDONLY);
	const bool has = cache != (void *)-1 && cache->used < CACHE_ROOM / 2;

	shmdt(cache);
	return has;
}

/* Each installation has its own, since another's scanner may find other things. */
int lasting_cache_find(const char *runtime)
{
	struct stat file = { .st_ino = 0 };
	key_t key;
	int id;

	stat(runtime, &file);
	key = (key_t)(KEY_MARK |
		      ((geteuid() + file.st_ctim.tv_sec + file.st_ctim.tv_nsec) & KEY_VARIETY));
	id = shmget(key, CACHE_SIZE, IPC_CREAT | 0600);
	if (!cache_is_ours(id))
		return NO_CACHE;
	if (has_room(id))
		return id;
	shmctl(id, IPC_RMID, NULL);
	return shmget(key, CACHE_SIZE, IPC_CREAT | 0600);
}

void lasting_caches_remove(void)
{
	struct shmid_ds segment;
	struct shm_info all;

	for (int index = shmctl(0, SHM_INFO, (struct shmid_ds *)&all); index >= 0; index--) {
		const int id = shmctl(index, SHM_STAT_ANY, &segment);

		if (id >= 0 && (segment.shm_perm.__key & ~KEY_VARIETY) == KEY_MARK &&
		    segment.shm_segsz == CACHE_SIZE)
			shmctl(id, IPC_RMID, NULL);
	}
}

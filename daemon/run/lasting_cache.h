/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_LASTING_CACHE_H
#define BYSYSCALL_LASTING_CACHE_H

/* Returns its id, or NO_CACHE. */
int lasting_cache_find(const char *runtime);
/* Those of every user. Each goes when its last program ends. */
void lasting_caches_remove(void);

#endif

// SPDX-License-Identifier: MIT
/* Calls functions that the I/O library wraps, and that old glibc keeps in libpthread. */
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

static void *post(void *semaphore)
{
	sem_post(semaphore);
	return semaphore;
}

bool run_a_thread(void)
{
	void *result = NULL;
	sem_t semaphore;
	pthread_t thread;

	return !sem_init(&semaphore, 0, 0) && !pthread_create(&thread, NULL, post, &semaphore) &&
	       !sem_wait(&semaphore) && !pthread_join(thread, &result) && result == &semaphore;
}

static pthread_barrier_t barrier;

static int hold_lock(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object, (void)size, (void)unused;
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return 1;
}

static void *lock_loader(void *unused)
{
	dl_iterate_phdr(hold_lock, NULL);
	return unused;
}

void call_with_loader_locked(void (*function)(void))
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, lock_loader, NULL);
	pthread_barrier_wait(&barrier);
	function();
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

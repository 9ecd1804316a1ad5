// SPDX-License-Identifier: MIT
/* Calls functions that the I/O library wraps, and that old glibc keeps in libpthread. */
#include <link.h>
#include <pthread.h>
#include <sched.h>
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

static volatile bool is_locked;

static int hold_lock(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object, (void)size, (void)unused;
	for (is_locked = true; is_locked;)
		sched_yield();
	return 1;
}

static void *lock_loader(void *unused)
{
	dl_iterate_phdr(hold_lock, NULL);
	return unused;
}

/* It also waits at a barrier meanwhile, which nothing has done before. */
void call_with_loader_locked(void (*function)(void))
{
	pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 1);
	pthread_create(&thread, NULL, lock_loader, NULL);
	while (!is_locked)
		sched_yield();
	pthread_barrier_wait(&barrier);
	function();
	is_locked = false;
	pthread_join(thread, NULL);
}

// SPDX-License-Identifier: MIT
/* Calls functions that the I/O library wraps, and that old glibc keeps in libpthread. */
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

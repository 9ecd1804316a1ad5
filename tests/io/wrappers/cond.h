/* SPDX-License-Identifier: MIT */
/* A condition variable to wait on, with either version of glibc's functions. */
#ifndef BYSYSCALL_TEST_WRAPPERS_COND_H
#define BYSYSCALL_TEST_WRAPPERS_COND_H

#include "wrappers.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int (*signal_condition)(pthread_cond_t *which);

static inline pthread_mutex_t *locked_mutex(void)
{
	CHECK_EQ(pthread_mutex_lock(&mutex), 0);
	return &mutex;
}

static inline void signal_the_waiter(void)
{
	locked_mutex();
	CHECK(!signal_condition(&condition) && !pthread_mutex_unlock(&mutex));
}

/* Locks the mutex. Another thread signals as soon as a wait has unlocked it. */
static inline pthread_cond_t *signalled_by(int (*function)(pthread_cond_t *which))
{
	signal_condition = function;
	locked_mutex();
	start_thread(signal_the_waiter);
	return &condition;
}

#endif

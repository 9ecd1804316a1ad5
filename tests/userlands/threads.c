// SPDX-License-Identifier: MIT
/* The cases of the program that has libpthread and librt, but no libdl. */
#include "../support/times.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;
static bool is_done;

static void *ask_and_signal(void *unused)
{
	expect_bypassed(IDENTITY_GROUPS);
	pthread_mutex_lock(&mutex);
	is_done = true;
	pthread_cond_signal(&condition);
	pthread_mutex_unlock(&mutex);
	return unused;
}

/* With the wrong version of pthread_cond_wait(), this would hang. */
TEST(threads_are_served_and_can_be_waited_for)
{
	pthread_t thread;

	pthread_cond_init(&condition, NULL);
	pthread_mutex_lock(&mutex);
	CHECK_EQ(pthread_create(&thread, NULL, ask_and_signal, NULL), 0);
	while (!is_done)
		CHECK_EQ(pthread_cond_wait(&condition, &mutex), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

// SPDX-License-Identifier: MIT
/* Each call that may block sends the queue first. A lock does so only if it must wait. */
#include "wrappers.h"

#include <dlfcn.h>

#define NAME(name) #name,

/* This program is linked with recorder.c, which therefore gets the calls in libc's place. */
static long (*ours)(long first, ...), (*recorders)(long first, ...);

static bool call_row(va_list unused)
{
	(void)unused;
	return ours(7, ARGUMENTS) == recorders(7, ARGUMENTS);
}

static bool flushes_each_row(wrapper_call *call)
{
	static const char *const names[] = { FOR_EACH_BLOCKING(NAME) };
	void *recorder = dlopen("recorder.so", RTLD_NOW | RTLD_NOLOAD);

	CHECK(recorder);
	connect_all();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool has_flushed = false;

		ours = dlsym(RTLD_DEFAULT, names[i]);
		recorders = dlsym(recorder, names[i]);
		CHECK(ours && recorders && ours != recorders);
		for (int attempt = 0; !has_flushed; attempt++) {
			CHECK(attempt < ATTEMPTS && gets_queued(TURNS));
			has_flushed = call_flushes(call);
			expect_answers();
		}
	}
	return true;
}

TEST(each_row_flushes_and_gets_its_arguments, IO("batch"))
{
	expect_seen(flushes_each_row, call_row);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct event is_held, may_go;

static void take_all(void)
{
	CHECK(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&shared_lock));
	flockfile(stdin);
}

/* Only the flusher could also send the answers, and the spy tells the two apart. */
static void hold_until_answered(void)
{
	take_all();
	event_post(&is_held);
	event_wait(&may_go);
	expect_answers();
	pthread_mutex_unlock(&mutex);
	pthread_rwlock_unlock(&shared_lock);
	funlockfile(stdin);
}

static bool flushes_if_it_must_wait(wrapper_call *call)
{
	event_init(&is_held);
	event_init(&may_go);
	start_thread(hold_until_answered);
	event_wait(&is_held);
	start_queued();
	CHECK_EQ(sys(SYS_write, may_go.pipe[1], "x", 1), 1);
	return call_flushes(call);
}

WRAPPER(pthread_mutex_lock, flushes_if_it_must_wait, !wrapper(&mutex))
WRAPPER(pthread_rwlock_rdlock, flushes_if_it_must_wait, !wrapper(&shared_lock))
WRAPPER(pthread_rwlock_wrlock, flushes_if_it_must_wait, !wrapper(&shared_lock))
WRAPPER(flockfile, flushes_if_it_must_wait, (wrapper(stdin), true))

FOR_EACH_LOCKING(HAS_TEST)

TEST(a_free_lock_is_taken_with_no_flush, IO("batch"))
{
	struct spy_cell *cell;

	start_queued();
	cell = spy_begin();
	take_all();
	CHECK_EQ(spy_end(cell), 0);
	CHECK(pthread_mutex_trylock(&mutex) && pthread_rwlock_tryrdlock(&shared_lock));
}

static void die_holding_mutex(void)
{
	CHECK(!pthread_mutex_lock(&mutex));
}

TEST(a_robust_mutex_that_is_lost_says_so_each_time, IO("batch"))
{
	pthread_mutexattr_t robust;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &robust);
	finish_thread(start_thread(die_holding_mutex));
	CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && !pthread_mutex_unlock(&mutex));
	start_queued();
	for (int i = 0; i < 2; i++)
		CHECK_EQ(pthread_mutex_lock(&mutex), ENOTRECOVERABLE);
}

#define EXPECT_ALIAS(name) CHECK(dlsym(RTLD_DEFAULT, "__" #name) == dlsym(RTLD_DEFAULT, #name));

TEST(an_alias_has_the_same_wrapper, IO("batch"))
{
	FOR_EACH_TRANSFER_ALIAS(EXPECT_ALIAS);
	FOR_EACH_CONTROL_ALIAS(EXPECT_ALIAS);
	FOR_EACH_WAIT_ALIAS(EXPECT_ALIAS);
	FOR_EACH_PASSING_ALIAS(EXPECT_ALIAS);
}

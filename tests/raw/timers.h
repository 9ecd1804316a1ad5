/* SPDX-License-Identifier: MIT */
/* Timers that interrupt the program together, at a random instruction. */
#ifndef BYSYSCALL_TEST_TIMERS_H
#define BYSYSCALL_TEST_TIMERS_H

#include <time.h>

#include "../support/test.h"

static timer_t timers[2];
static int timer_count;
static unsigned int timer_seed;

static inline void add_timer(int signal, const struct sigaction *action)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal };

	timer_seed = test_seed();
	CHECK_OK(sigaction(signal, action, NULL));
	CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timers[timer_count++]));
}

/* Each fires once. */
static inline void arm_timers(void)
{
	struct itimerspec when = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &when.it_value);
	when.it_value.tv_nsec += 20000 + rand_r(&timer_seed) % 30000;
	when.it_value.tv_sec += when.it_value.tv_nsec / 1000000000;
	when.it_value.tv_nsec %= 1000000000;
	for (int i = 0; i < timer_count; i++)
		CHECK_OK(timer_settime(timers[i], TIMER_ABSTIME, &when, NULL));
}

#endif

// SPDX-License-Identifier: MIT
/*
 * Asks for its ids and its CPU time many times, before and after they change, and exits 1 at the
 * first wrong answer. It makes each id's syscall three times itself. Needs root. With an argument,
 * it keeps its real, effective and saved ids equal.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sys.h"

#define ROUNDS 1000
/* Far more than an extrapolated clock may be off by, even in a slow guest. */
#define TOLERANCE_US 50000

#define EXPECT(condition) ((condition) ? (void)0 : wrong(#condition))

static void wrong(const char *condition)
{
	fprintf(stderr, "wrong: %s\n", condition);
	exit(1);
}

static void check_ids(void)
{
	long pid = sys(SYS_getpid), tid = sys(SYS_gettid), ppid = sys(SYS_getppid);
	id_t uids[3] = { 0 }, gids[3] = { 0 }, real, effective, saved;

	sys(SYS_getresuid, &uids[0], &uids[1], &uids[2]);
	sys(SYS_getresgid, &gids[0], &gids[1], &gids[2]);
	for (int i = 0; i < ROUNDS; i++) {
		EXPECT(getpid() == pid && gettid() == tid && getppid() == ppid);
		EXPECT(getuid() == uids[0] && geteuid() == uids[1]);
		EXPECT(getgid() == gids[0] && getegid() == gids[1]);
		EXPECT(!getresuid(&real, &effective, &saved));
		EXPECT(real == uids[0] && effective == uids[1] && saved == uids[2]);
		EXPECT(!getresgid(&real, &effective, &saved));
		EXPECT(real == gids[0] && effective == gids[1] && saved == gids[2]);
	}
}

static long microseconds(struct timespec time)
{
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static long kernel_time(void)
{
	struct timespec time = { 0 };

	sys(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
	return microseconds(time);
}

static void check_cpu_time(void)
{
	long before = kernel_time(), after, answers[4];
	struct timespec time;
	struct rusage usage;
	struct tms ticks;

	for (int i = 0; i < ROUNDS; i++) {
		EXPECT(!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
		EXPECT(!getrusage(RUSAGE_SELF, &usage) && times(&ticks) != -1);
		answers[0] = clock();
	}
	after = kernel_time();
	answers[1] = microseconds(time);
	answers[2] = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 +
		     usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
	answers[3] = (ticks.tms_utime + ticks.tms_stime) * 1000000 / sysconf(_SC_CLK_TCK);
	for (int i = 0; i < 4; i++)
		EXPECT(answers[i] > before - TOLERANCE_US && answers[i] < after + TOLERANCE_US);
}

int main(int argc, char **argv)
{
	int status;

	(void)argv;
	check_ids();
	while (kernel_time() < 2L * TOLERANCE_US) /* so that zero is a wrong answer */
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	check_cpu_time();

	/* Inline, so that only the daemon's hooks can tell. */
	if (argc > 1)
		EXPECT(!sys(SYS_setresgid, 4, 4, 4) && !sys(SYS_setresuid, 1, 1, 1));
	else
		EXPECT(!sys(SYS_setresgid, 4, 5, 6) && !sys(SYS_setresuid, 1, 0, 3));
	check_ids();

	if (!fork()) {
		check_ids();
		check_cpu_time();
		_exit(0);
	}
	EXPECT(wait(&status) > 0 && status == 0);
	return 0;
}

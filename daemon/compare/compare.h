/* SPDX-License-Identifier: MIT */
/* `bysyscall compare`. A round measures the program once without the library, and once with. */
#ifndef BYSYSCALL_COMPARE_H
#define BYSYSCALL_COMPARE_H

#include <stdbool.h>
#include <sys/types.h>

#include "run/launch.h"

/* With fewer, no interval has 95% confidence. */
#define FEWEST_ROUNDS 6
#define MOST_ROUNDS 1000

enum side {
	WITHOUT,
	WITH,
	SIDES
};

/* In seconds. A running process has only CPU time, and that is for each unit of its work. */
struct cost {
	double wall, cpu;
};

/* command.c and service.c. Each returns -1 after a message. */
int command_prepare(const struct launch *launch, char **argv);
int command_measure(enum side side, struct cost *cost);

int service_prepare(pid_t pid);
int service_measure(enum side side, struct cost *cost);
const char *service_unit(void);
/* Leaves it resumed. */
void service_finish(void);

/* interval.c: the median of @values, which it sorts, and a 95% confidence interval for that. */
struct interval {
	double low, median, high;
};

struct interval interval_of(double *values, size_t count);

#endif

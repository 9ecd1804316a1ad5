/* SPDX-License-Identifier: MIT */
/* `compare` and `tune`. A round measures a program once without something, and once with. */
#ifndef BYSYSCALL_COMPARE_H
#define BYSYSCALL_COMPARE_H

#include <stdbool.h>
#include <sys/types.h>

#include "live/live.h"
#include "run/launch.h"

/* With fewer, no interval has 95% confidence. */
#define FEWEST_ROUNDS 6
#define MOST_ROUNDS 1000

struct interval {
	double low, median, high;
};

enum side {
	WITHOUT,
	WITH,
	SIDES
};

/* In seconds. Those of a running process are for each unit of its work. */
struct cost {
	double wall, cpu;
};

/* command.c and service.c. Each returns -1 after a message. */
int command_prepare(const struct launch *launch, char **argv);
int command_measure(enum side side, struct cost *cost);

/* What a running service has done in a short time. */
struct slice {
	struct cost cost;
	double cpus;		     /* that it has kept busy */
	double seen[8], bypassed[8]; /* calls, by the bit number of their mode */
	struct delays delays;
	bool is_idle; /* it has done too little to have a cost */
};

int service_prepare(const struct subject *subject);
/* The modes get @settle seconds to take up their work. An idle slice is an error if it @must_work.
 */
int service_slice(struct switching trial, double settle, bool must_work, struct slice *slice);
/* As of the last slice. */
struct clients *service_clients(void);
const char *service_unit(void);
/* Ends the trial. */
void service_finish(void);

/* rounds.c */
typedef int measurer(enum side side, struct cost *cost);

struct rounds {
	size_t count;
	struct cost costs[MOST_ROUNDS][SIDES];
};

size_t parse_rounds(const char *text);
/* With no count, as many as fit in @seconds. */
int rounds_run(struct rounds *rounds, measurer *measure, double seconds);
/* Adds "cpu" or "wall", with how many times less the second side takes. */
struct interval rounds_add_ratio(const struct rounds *rounds, json_object *result, const char *key,
				 double tail);
void print_ratio(const char *label, json_object *ratio);
/* With three digits, and a unit to suit @like. It lasts for the next few calls. */
const char *seconds_text(double seconds, double like);

/* tune_text.c */
void tune_print(json_object *report, const struct subject *subject);

/* interval.c */
#define USUAL_TAIL 0.025

/* The median of @values, which it sorts. The true one is beyond each bound with a chance of @tail.
 */
struct interval interval_of(double *values, size_t count, double tail);
/* With fewer values, the bounds are less sure than that. */
size_t fewest_values(double tail);

#endif

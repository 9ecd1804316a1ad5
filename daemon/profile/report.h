/* SPDX-License-Identifier: MIT */
/* A profile, on its way from the kernel to the report. */
#ifndef BYSYSCALL_PROFILE_REPORT_H
#define BYSYSCALL_PROFILE_REPORT_H

#include <json.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "profile/profile.h"

#define CALLERS_KEPT 4

struct caller {
	struct place place;
	__u64 weight;
};

struct site {
	struct site_key key;
	struct totals totals;
	struct place place;
	struct caller callers[CALLERS_KEPT];
	bool is_below_libc;
};

struct profile {
	double seconds, cpu_nanoseconds;
	struct totals calls[PROFILED_NUMBERS];
	struct totals kinds[KIND_COUNT][2]; /* by whether a preload would see them */
	struct site *sites;
	size_t site_count;
	__u64 lost_calls, lost_tasks, lost_samples;
	/* Nanoseconds: of a null syscall, of what we add to one, and of what we measure it as. */
	double null_cost, overhead, null_measured;
};

/* What these calls cost the program when nobody is watching. */
static inline double true_cost(const struct profile *profile, const struct totals *totals)
{
	double work = (double)totals->nanoseconds - (double)totals->count * profile->null_measured;

	return (double)totals->count * profile->null_cost + (work > 0 ? work : 0);
}

/* tracing.c: each returns -1 after a message. */
int tracing_start(struct profile *profile);
int tracing_follow(pid_t pid, enum visit how);
/* Takes the samples that have arrived. With a profile, returns how many calls there have been. */
__u64 tracing_poll(struct profile *profile);
int tracing_finish(struct profile *profile);

/* sites.c */
void sites_add_sample(const struct sample *sample);
struct site *sites_find(const struct site_key *key);
/* Merges those that are one place in several processes, and puts the dearest first. */
void sites_collect(struct profile *profile);

/* symbols.c */
void symbols_start(int path_map, pid_t root_of);
/* Which word of a sample's stack is the return address, or -1. */
int return_address_index(const struct place *site);
bool is_shared_libc(const struct place *place);
json_object *place_describe(const struct place *place);

/* advice.c */
json_object *advice_for(const struct profile *profile, char **command);

/* report.c */
void report_print(FILE *out, const struct profile *profile, char **command, bool as_json);

#endif

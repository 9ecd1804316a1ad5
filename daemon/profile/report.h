/* SPDX-License-Identifier: MIT */
/* A profile, on its way from the kernel to the report. */
#ifndef BYSYSCALL_PROFILE_REPORT_H
#define BYSYSCALL_PROFILE_REPORT_H

#include <json.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "abi/profile.h"
#include "target.h"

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

/* Calls of one kind, with the same things in their way. */
struct call_class {
	enum kind kind;
	unsigned int obstacles;
	unsigned int refused; /* the needs that their seccomp filters refuse */
	bool is_filtered, is_local;
	double calls, nanoseconds;
};

struct profile {
	__u32 target;
	double seconds, cpu_nanoseconds;
	double between_calls; /* the mean, in nanoseconds on the CPU */
	struct totals calls[PROFILED_NUMBERS];
	struct call_class *classes;
	struct site *sites;
	json_object *peers; /* of its hot local connections, the busiest first */
	size_t class_count, site_count;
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

/* tracing.c: each int is -1 after a message. */
/* A survey counts calls only within windows. Otherwise there is one target, and no break. */
int tracing_start(struct profile *profile, struct target *targets, bool is_survey);
int tracing_follow(pid_t pid, enum visit how);
int tracing_follow_targets(size_t count);
int tracing_open_window(void);
void tracing_close_window(void);
bool tracing_has_tasks(void);
/* Takes the samples that have arrived. With a profile, returns how many calls there have been. */
__u64 tracing_poll(struct profile *profile);
int tracing_finish(struct profile *profile);
/* After that: a target's nanoseconds on the CPU, and the rest of its profile. */
double tracing_cpu_time(__u32 target);
void tracing_collect(struct profile *profile);

/* survey.c: ranks all that runs on the machine. It ends early when @signals is readable. */
int survey(FILE *out, double seconds, int signals, bool as_json);

/* sites.c */
void sites_add_sample(const struct sample *sample);
struct site *sites_find(const struct site_key *key);
/* Those of the profile's target. */
void sites_collect(struct profile *profile);
bool site_is_preloadable(const struct site *site);
/* Merges those that are one place in several processes, and puts the dearest first. */
void sites_merge(struct profile *profile);

/* symbols.c */
void symbols_start(int path_map);
/* For the files that are met from now on. */
void symbols_set_root(int folder);
/* Which word of a sample's stack is the return address, or -1. */
int return_address_index(const struct place *site);
bool is_musl(const struct place *place);
bool is_shared_libc(const struct place *place);
json_object *place_describe(const struct place *place);

/* obstacles.c: sorts the calls of the unmerged sites into classes. */
void obstacles_find(struct profile *profile, const struct target *target, int filter_map,
		    int lookup_map);
/* In words, with what to do about it. */
const char *obstacle_explain(enum obstacle obstacle, const char **name);

/* advice.c: adds "idle", "advice", "small_estimates" and "obstacles". */
void advice_add(json_object *report, const struct profile *profile, const struct target *target);

/* report.c */
/* The command to run for an item of advice. */
void report_print_next(FILE *out, json_object *item);
void report_print(FILE *out, const struct profile *profile, const struct target *target,
		  bool as_json);

#endif

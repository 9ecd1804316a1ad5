// SPDX-License-Identifier: MIT
/* The profiler's BPF programs. Nothing is pinned, so they go when the command does. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "calls.h"
#include "command.h"
#include "json_text.h"
#include "kernel_features.h"
#include "lifecycle/instance.h"
#include "report.h"

#include "profiler.skel.h"

#define CALIBRATION_BATCHES 15
#define CALIBRATION_CALLS 200

/* The hooks cost this much more than in our tight loop, once other code shares the caches. */
#define COLD_HOOK_EXCESS 0.5

static struct profiler *programs;
static struct ring_buffer *samples;
static struct target *targets;

static void name_families(__u8 *families)
{
	/* clang-format off */
	static const struct {
		enum family family;
		int numbers[5]; /* each plus one */
	} table[] = {
#define N(name) (SYS_##name + 1)
		#define IDENTITY_ROW(name, group, kind) { FAMILY_IDENTITY, { N(name) } },
#define TIME_ROW(name, group, kind) { FAMILY_##kind, { N(name) } },
		FOR_EACH_IDENTITY_CALL(IDENTITY_ROW)
		FOR_EACH_TIME_CALL(TIME_ROW)
		{ FAMILY_CLOSE, { N(close) } },
		{ FAMILY_PREAD, { N(pread64), N(preadv) } },
		{ FAMILY_READ, { N(read), N(readv), N(recvfrom), N(recvmsg) } },
		{ FAMILY_WRITE, { N(write), N(writev) } },
		{ FAMILY_SEND_TO, { N(sendto) } },
		{ FAMILY_SEND_MESSAGE, { N(sendmsg) } },
		{ FAMILY_RANDOM, { N(getrandom) } },
		{ FAMILY_LOOKUP_AT, { N(newfstatat), N(statx), N(faccessat), N(readlinkat) } },
		{ FAMILY_OPEN_AT, { N(openat) } },
		{ FAMILY_SENDFILE, { N(sendfile) } },
		{ FAMILY_SOCKET_OPTION, { N(setsockopt) } },
		{ FAMILY_WAIT, { N(epoll_pwait), N(epoll_pwait2), N(ppoll), N(pselect6) } },
#ifdef SYS_epoll_wait
		{ FAMILY_LOOKUP, { N(stat), N(lstat), N(access), N(readlink) } },
		{ FAMILY_WAIT, { N(epoll_wait), N(poll), N(select) } },
#endif
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		for (const int *number = table[i].numbers; *number; number++)
			families[*number - 1] = table[i].family;
}

static int take_sample(void *unused, void *sample, size_t size)
{
	(void)unused;
	(void)size;
	/* The first are of our own calibration. */
	if (!targets)
		return 0;
	symbols_set_root(target_root(&targets[((const struct sample *)sample)->key.target]));
	sites_add_sample(sample);
	return 0;
}

static int visit_tasks(pid_t pid, enum visit how)
{
	programs->bss->wanted_pid = pid;
	programs->bss->visit = how;
	programs->bss->tasks_found = 0;
	if (run_iterator(bpf_link__fd(programs->links.visit_task)))
		return fail("cannot walk the tasks: %m; free some memory");
	return 0;
}

int tracing_follow(pid_t pid, enum visit how)
{
	if (visit_tasks(pid, how))
		return -1;
	return programs->bss->tasks_found ? 0
					  : fail("there is no process %d; check the number", pid);
}

int tracing_follow_targets(size_t count)
{
	for (__u32 target = 0; target < count; target++)
		for (size_t i = 0; i < targets[target].pid_count; i++)
			bpf_map_update_elem(bpf_map__fd(programs->maps.members),
					    &targets[target].pids[i], &target, BPF_ANY);
	return visit_tasks(0, VISIT_FOLLOW_LISTED);
}

/* While these are attached, every program on the machine pays for them. */
#define FOR_EACH_COSTLY_HOOK(X) X(on_cpu_change) X(on_tcp_read) X(on_return) X(on_entry)

int tracing_open_window(void)
{
	bool has_failed = false;

#define ATTACH(name)                     \
	has_failed |=                    \
		!(programs->links.name = \
			  programs->links.name ?: bpf_program__attach(programs->progs.name));
	FOR_EACH_COSTLY_HOOK(ATTACH)
	programs->bss->window_start = (__u64)(seconds_now() * 1e9);
	return has_failed ? fail("the kernel refused the profiler's hooks: %m") : 0;
}

void tracing_close_window(void)
{
	programs->bss->window_start = 0;
#define DETACH(name)                             \
	bpf_link__destroy(programs->links.name); \
	programs->links.name = NULL;
	FOR_EACH_COSTLY_HOOK(DETACH)
}

bool tracing_has_tasks(void)
{
	return !visit_tasks(0, VISIT_COUNT) && programs->bss->tasks_found;
}

static struct totals read_call(__u32 number)
{
	int cpus = libbpf_num_possible_cpus();
	struct totals each[cpus], sum = { 0 };

	if (bpf_map_lookup_elem(bpf_map__fd(programs->maps.calls), &number, each))
		return sum;
	for (int cpu = 0; cpu < cpus; cpu++) {
		sum.count += each[cpu].count;
		sum.nanoseconds += each[cpu].nanoseconds;
	}
	return sum;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median_of(double (*measure)(void))
{
	double batches[CALIBRATION_BATCHES];

	for (int batch = 0; batch < CALIBRATION_BATCHES; batch++)
		batches[batch] = measure();
	qsort(batches, CALIBRATION_BATCHES, sizeof(*batches), compare_doubles);
	return batches[CALIBRATION_BATCHES / 2];
}

static double null_syscall_from_outside(void)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int i = 0; i < CALIBRATION_CALLS; i++)
		syscall(SYS_getpgid, -1); /* one that no preload answers */
	clock_gettime(CLOCK_MONOTONIC, &end);
	return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
	       CALIBRATION_CALLS;
}

static double null_syscall_between_hooks(void)
{
	__u64 before = read_call(SYS_getpgid).nanoseconds;

	null_syscall_from_outside();
	return (double)(read_call(SYS_getpgid).nanoseconds - before) / CALIBRATION_CALLS;
}

static void forget_everything(void)
{
	struct totals zeroes[libbpf_num_possible_cpus()];
	struct site_key key;

	memset(zeroes, 0, sizeof(zeroes));
	for (__u32 number = 0; number < PROFILED_NUMBERS; number++)
		bpf_map_update_elem(bpf_map__fd(programs->maps.calls), &number, zeroes, BPF_ANY);
	while (!bpf_map_get_next_key(bpf_map__fd(programs->maps.sites), NULL, &key))
		bpf_map_delete_elem(bpf_map__fd(programs->maps.sites), &key);
	programs->bss->usages[0] = (struct usage){ 0 };
}

/*
 * We profile ourselves for a moment, to learn what to take off the program's figures. A busy
 * neighbour can double that, so we try before the run and after it, and keep the lower.
 */
static int calibrate(struct profile *profile)
{
	double overhead;

	if (visit_tasks(getpid(), VISIT_FOLLOW))
		return -1;
	overhead = median_of(null_syscall_from_outside) - profile->null_cost;
	if (!profile->null_measured || (overhead > 0 && overhead < profile->overhead)) {
		profile->overhead = overhead;
		profile->null_measured = median_of(null_syscall_between_hooks);
	}
	return visit_tasks(0, VISIT_FINISH);
}

int tracing_start(struct profile *profile, struct target *followed, bool is_survey)
{
	if (kernel_require_bpf())
		return -1;
	profile->null_cost = median_of(null_syscall_from_outside);
	programs = profiler__open();
	if (programs) {
		name_families(programs->rodata->families);
		programs->rodata->lenience = is_survey ? SURVEY_LENIENCE : 1;
		programs->rodata->execve_number = SYS_execve;
		programs->rodata->page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	}
	if (!programs || profiler__load(programs) || profiler__attach(programs) ||
	    !(samples = ring_buffer__new(bpf_map__fd(programs->maps.samples), take_sample, NULL,
					 NULL)))
		return fail(
			"the kernel refused the profiler: %m; set BYSYSCALL_DEBUG=1 to see why");
	symbols_start(bpf_map__fd(programs->maps.paths));
	if (tracing_open_window() || calibrate(profile))
		return -1;
	if (is_survey)
		tracing_close_window();
	programs->bss->overhead = profile->overhead > 0 ? (__u64)profile->overhead : 0;
	forget_everything();
	ring_buffer__consume(samples);
	targets = followed;
	return 0;
}

__u64 tracing_poll(struct profile *profile)
{
	__u64 count = 0;

	ring_buffer__consume(samples);
	for (int number = 0; profile && number < PROFILED_NUMBERS; number++) {
		profile->calls[number] = read_call(number);
		count += profile->calls[number].count;
	}
	return count;
}

/* Takes our own hooks out of the CPU time, and divides the rest. */
static void account_cpu_time(struct profile *profile)
{
	double calls = 0, in_syscalls = 1, between;

	for (int number = 0; number < PROFILED_NUMBERS; number++) {
		calls += (double)profile->calls[number].count;
		in_syscalls += true_cost(profile, &profile->calls[number]);
	}
	between = profile->cpu_nanoseconds - calls * profile->overhead - in_syscalls;
	/* The calibration is rough. */
	between = MAX(between, 0);
	between -= MIN(calls * profile->overhead * COLD_HOOK_EXCESS, between / 3);
	profile->cpu_nanoseconds = in_syscalls + between;
	profile->between_calls = between / MAX(calls, 1);
}

static int busiest_first(const void *a, const void *b)
{
	return json_compare_descending(a, b, "reads");
}

static json_object *list_peers(__u32 target)
{
	const int map = bpf_map__fd(programs->maps.peers);
	json_object *list = json_object_new_array();
	struct peer_key key;
	struct peer peer;

	for (int end = bpf_map_get_next_key(map, NULL, &key); !end;
	     end = bpf_map_get_next_key(map, &key, &key)) {
		json_object *item;

		if (key.target != target || bpf_map_lookup_elem(map, &key, &peer))
			continue;
		item = json_append_object(list);
		json_add(item, "pid", json_object_new_int64(key.pid));
		json_add(item, "name", json_text(peer.name));
		json_add(item, "reads", json_object_new_uint64(peer.reads + 1));
	}
	json_object_array_sort(list, busiest_first);
	return list;
}

int tracing_finish(struct profile *profile)
{
	int sites = bpf_map__fd(programs->maps.sites);
	struct site_key key;
	struct usage first;

	if (visit_tasks(0, VISIT_FINISH))
		return -1;
	tracing_poll(profile);
	for (int end = bpf_map_get_next_key(sites, NULL, &key); !end;
	     end = bpf_map_get_next_key(sites, &key, &key))
		bpf_map_lookup_elem(sites, &key, &sites_find(&key)->totals);
	profile->lost_calls = programs->bss->lost_calls;
	profile->lost_tasks = programs->bss->lost_tasks;
	profile->lost_samples = programs->bss->lost_samples;
	first = programs->bss->usages[0];
	if (tracing_open_window() || calibrate(profile))
		return -1;
	programs->bss->usages[0] = first;
	profiler__detach(programs);
	return 0;
}

double tracing_cpu_time(__u32 target)
{
	return (double)programs->bss->usages[target].total;
}

static void scale(struct totals *totals, double factor)
{
	totals->count = (__u64)((double)totals->count * factor);
	totals->nanoseconds = (__u64)((double)totals->nanoseconds * factor);
}

/* What the windows have shown stands for all of the target's time on the CPU. */
static void extrapolate(struct profile *profile)
{
	double factor;

	memset(profile->calls, 0, sizeof(profile->calls));
	for (const struct site *site = profile->sites; site < profile->sites + profile->site_count;
	     site++) {
		profile->calls[site->key.number % PROFILED_NUMBERS].count += site->totals.count;
		profile->calls[site->key.number % PROFILED_NUMBERS].nanoseconds +=
			site->totals.nanoseconds;
	}
	profile->cpu_nanoseconds = (double)(__s64)programs->bss->usages[profile->target].watched;
	account_cpu_time(profile);
	factor = profile->site_count ? tracing_cpu_time(profile->target) / profile->cpu_nanoseconds
				     : 0;
	profile->cpu_nanoseconds = tracing_cpu_time(profile->target);
	for (size_t i = 0; i < profile->site_count; i++)
		scale(&profile->sites[i].totals, factor);
	for (int number = 0; number < PROFILED_NUMBERS; number++)
		scale(&profile->calls[number], factor);
}

void tracing_collect(struct profile *profile)
{
	struct target *target = &targets[profile->target];

	symbols_set_root(target_root(target));
	profile->peers = list_peers(profile->target);
	profile->cpu_nanoseconds = tracing_cpu_time(profile->target);
	sites_collect(profile);
	if (target->is_surveyed)
		extrapolate(profile);
	else
		account_cpu_time(profile);
	obstacles_find(profile, target, bpf_map__fd(programs->maps.filters),
		       bpf_map__fd(programs->maps.lookups));
	sites_merge(profile);
}

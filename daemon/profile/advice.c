// SPDX-License-Identifier: MIT
/* Which modes to advise, and why not the others that the calls would suggest. */
#include "command.h"
#include "estimates.h"
#include "json_text.h"
#include "modes.h"
#include "required_syscalls.h"

#define WORTHWHILE 0.02
#define NOTICEABLE 0.0005

/* An idle program uses less of a CPU than this, and makes either few calls or rare ones. */
#define IDLE_CPU_SHARE 0.05
#define IDLE_CALLS 2000
#define IDLE_CALLS_A_SECOND 200
/* A command that ends sooner was not waiting for work. */
#define BRIEF_SECONDS 0.5

#define STOPS_ALL (OBSTACLE_OWN_FILTER | OBSTACLE_FILTER | OBSTACLE_STARTED_IN_ROOT)
#define STOPS_PRELOAD (STOPS_ALL | OBSTACLE_NO_LIBC | OBSTACLE_ALREADY_ON)
#define STOPS_IO (STOPS_PRELOAD | OBSTACLE_MUSL | OBSTACLE_STOOD_ASIDE)
#define STOPS_SOCKETS (STOPS_IO | OBSTACLE_SEVERAL_THREADS | OBSTACLE_SHORT_CONNECTION)
#define STOPS_QUEUES (STOPS_SOCKETS | OBSTACLE_NO_THREADS | OBSTACLE_OWN_RING)
#define NEED_DAEMON (NEED_TABLE | NEED_BROKER)

static const struct mode {
	const char *name, *removes, *caveat;
	estimator *estimate;
	unsigned int io_modes, obstacles, needs;
} modes[] = {
	{ "preload", "identity, CPU-time and getrandom calls", "needs 'sudo bysyscall'",
	  estimate_preload, 0, STOPS_PRELOAD, NEED_DAEMON },
	{ "raw", "identity calls and thread clocks, outside a preload's reach too",
	  "needs 'sudo bysyscall'", estimate_raw, 0, STOPS_ALL, NEED_DAEMON | NEED_RAW },
	{ "read", "preads of cached files", "needs 'sudo bysyscall'", estimate_read, MODE_READ,
	  STOPS_IO | OBSTACLE_FILE_SYSTEM | OBSTACLE_COLD_FILE | OBSTACLE_LAST_PAGE,
	  NEED_DAEMON | NEED_FILES },
	{ "paths", "repeated lookups of paths and of the time zone",
	  "needs 'sudo bysyscall --calls +paths'", estimate_paths, MODE_PATHS,
	  STOPS_IO | OBSTACLE_FILE_SYSTEM | OBSTACLE_CHROOT | OBSTACLE_OLD_KERNEL,
	  NEED_DAEMON | NEED_PATHS },
	{ "coalesce", "headers sent apart from their bodies, and corks", "loses nothing",
	  estimate_coalesce, MODE_COALESCE, STOPS_SOCKETS, NEED_SOCKETS },
	{ "batch", "socket reads and writes", "a kill loses one turn's writes", estimate_batch,
	  MODE_COALESCE | MODE_BATCH, STOPS_QUEUES | OBSTACLE_RING_DISABLED,
	  NEED_SOCKETS | NEED_FLUSHER | NEED_RING },
	{ "udp", "datagram writes", "a kill loses one turn's datagrams", estimate_udp, MODE_UDP,
	  STOPS_QUEUES, NEED_SOCKETS | NEED_FLUSHER | NEED_DATAGRAMS },
	{ "local", "reads and writes of hot local connections",
	  "each local peer needs the mode too", estimate_local, MODE_LOCAL,
	  STOPS_SOCKETS | OBSTACLE_NO_THREADS | OBSTACLE_PEER,
	  NEED_SOCKETS | NEED_FLUSHER | NEED_LOCAL },
};

struct candidate {
	const struct profile *profile;
	const struct target *target;
	const struct mode *mode;
};

static unsigned int obstacles_to(const struct candidate *candidate, const struct call_class *class)
{
	const struct mode *mode = candidate->mode;
	bool is_on =
		candidate->target->has_library && !(mode->io_modes & ~candidate->target->modes);
	/* The advice for a container mounts what it needs, but --raw has no such recipe. */
	const unsigned int lifted = *candidate->target->container && mode->estimate != estimate_raw
					    ? OBSTACLE_STARTED_IN_ROOT | OBSTACLE_CHROOT
					    : 0;

	return (class->obstacles & ~lifted) |
	       (mode->io_modes & candidate->target->modes_aside ? OBSTACLE_STOOD_ASIDE : 0) |
	       (class->refused & mode->needs ? OBSTACLE_FILTER : 0) |
	       (is_on ? OBSTACLE_ALREADY_ON : 0);
}

/* The saving on the calls that none of these obstacles stops. */
static struct cost saving_despite(const struct candidate *candidate, unsigned int obstacles)
{
	const struct profile *profile = candidate->profile;
	struct cost kinds[KIND_COUNT] = { 0 };

	for (const struct call_class *class = profile->classes;
	     class < profile->classes + profile->class_count; class ++) {
		const enum kind kind =
			class->is_local && candidate->mode->estimate == estimate_local
				? KIND_LOCAL
				: class->kind;

		/* --raw is only for what the simpler preload cannot reach. */
		if ((obstacles_to(candidate, class) & obstacles) ||
		    (candidate->mode->estimate == estimate_raw &&
		     !(class->obstacles & OBSTACLE_NO_LIBC)))
			continue;
		kinds[kind].calls += class->calls;
		kinds[kind].nanoseconds += class->nanoseconds;
	}
	return candidate->mode->estimate(profile, kinds);
}

static double share_of(const struct candidate *candidate, struct cost saving)
{
	return saving.nanoseconds / candidate->profile->cpu_nanoseconds;
}

static json_object *add_item(json_object *list, const struct candidate *candidate, double calls)
{
	json_object *item = json_append_object(list);

	json_add(item, "mode", json_text(candidate->mode->name));
	json_add(item, "removes", json_text(candidate->mode->removes));
	json_add(item, "calls", json_object_new_int64((int64_t)calls));
	return item;
}

static bool is_filtered(const struct profile *profile)
{
	for (size_t i = 0; i < profile->class_count; i++)
		if (profile->classes[i].is_filtered)
			return true;
	return false;
}

static void add_advice(json_object *list, const struct candidate *candidate, struct cost saving)
{
	const struct mode *mode = candidate->mode;
	json_object *item = add_item(list, candidate, saving.calls);
	char caveat[256];

	snprintf(caveat, sizeof(caveat), "%s%s", mode->caveat,
		 !is_filtered(candidate->profile) ? ""
		 : mode->needs & NEED_BROKER	  ? "; under its seccomp filter, also the broker"
						  : "; under its seccomp filter, needs the daemon");
	json_add(item, "cpu_share", json_object_new_double(share_of(candidate, saving)));
	json_add(item, "caveat", json_text(caveat));
	recipe_add(item, candidate->target, mode->io_modes, mode->estimate == estimate_raw,
		   mode->io_modes == MODE_LOCAL ? candidate->profile->peers : NULL);
}

/* Names each obstacle that would alone take most of the gain. */
static void add_obstacles(json_object *list, const struct candidate *candidate)
{
	struct cost ideal = saving_despite(candidate, 0);

	for (unsigned int bit = 1;
	     share_of(candidate, ideal) >= WORTHWHILE && bit <= candidate->mode->obstacles;
	     bit <<= 1) {
		const char *name, *reason = obstacle_explain(bit, &name);
		json_object *item;

		if (!(bit & candidate->mode->obstacles) ||
		    saving_despite(candidate, bit).nanoseconds > ideal.nanoseconds / 2)
			continue;
		item = add_item(list, candidate, ideal.calls);
		json_add(item, "obstacle", json_text(name));
		json_add(item, "reason", json_text(reason));
	}
}

static bool is_idle(const struct profile *profile, const struct target *target)
{
	double calls = 0;

	for (int number = 0; number < PROFILED_NUMBERS; number++)
		calls += (double)profile->calls[number].count;
	return (target->was_running || profile->seconds >= BRIEF_SECONDS) &&
	       profile->cpu_nanoseconds < IDLE_CPU_SHARE * profile->seconds * 1e9 &&
	       (calls < IDLE_CALLS || calls < IDLE_CALLS_A_SECOND * profile->seconds);
}

static int best_first(const void *a, const void *b)
{
	return json_compare_descending(a, b, "cpu_share");
}

void advice_add(json_object *report, const struct profile *profile, const struct target *target)
{
	json_object *advice = json_add(report, "advice", json_object_new_array());
	json_object *obstacles = json_add(report, "obstacles", json_object_new_array());
	json_object *small = json_add(report, "small_estimates", json_object_new_array());
	bool idle = is_idle(profile, target);

	json_add(report, "idle", json_object_new_boolean(idle));
	for (size_t i = 0; !idle && i < ARRAY_SIZE(modes); i++) {
		const struct candidate candidate = { profile, target, &modes[i] };
		struct cost saving = saving_despite(&candidate, modes[i].obstacles);
		const double share = share_of(&candidate, saving);

		if (share >= NOTICEABLE)
			add_advice(share >= WORTHWHILE ? advice : small, &candidate, saving);
		if (share < WORTHWHILE)
			add_obstacles(obstacles, &candidate);
	}
	json_object_array_sort(advice, best_first);
	json_object_array_sort(small, best_first);
}

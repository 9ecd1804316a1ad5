// SPDX-License-Identifier: MIT
/* What stands between each call and the modes. */
#include <bpf/bpf.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "abi/file_systems.h"
#include "command.h"
#include "json_text.h"
#include "kernel_features.h"
#include "proc.h"
#include "query.h"
#include "report.h"

#define LONGEST_FILTER_CHAIN 64

static const struct {
	enum obstacle obstacle;
	const char *name, *reason;
} explanations[] = {
	{ OBSTACLE_OWN_FILTER, "own_seccomp_filter",
	  "the program installs a seccomp filter of its own, and the profiler cannot tell what "
	  "that allows" },
	{ OBSTACLE_NO_THREADS, "thread_limit",
	  "RLIMIT_NPROC allows no thread for flushing; raise it (in haproxy, with "
	  "'insecure-fork-wanted')" },
	{ OBSTACLE_STARTED_IN_ROOT, "other_root",
	  "the program starts in a chroot or container; mount bysyscall there, as containers.md "
	  "says" },
	{ OBSTACLE_CHROOT, "chroot", "the program calls chroot, and cannot then reach the daemon" },
	{ OBSTACLE_FILE_SYSTEM, "file_system",
	  "the mode does not serve the file system of these files; modes.md lists those that it "
	  "does" },
	{ OBSTACLE_COLD_FILE, "read_once",
	  "the program reads its files once, or too seldom for a mapping to pay" },
	{ OBSTACLE_LAST_PAGE, "last_page",
	  "the reads are of a file's last page, which the mode leaves to the kernel" },
	{ OBSTACLE_SEVERAL_THREADS, "several_threads", "its sockets are used by several threads" },
	{ OBSTACLE_SHORT_CONNECTION, "short_connections",
	  "its connections are too short; use keep-alive" },
	{ OBSTACLE_STOOD_ASIDE, "stood_aside",
	  "the mode has stood aside in it; 'bysyscall tune' says why" },
	{ OBSTACLE_OLD_KERNEL, "old_kernel", "the mode needs Linux 6.14" },
	{ OBSTACLE_PEER, "peer", "the other end does not use glibc, and so cannot have the mode" },
	{ OBSTACLE_FILTER, "seccomp_filter",
	  "a seccomp filter may refuse a call that the mode needs; limits.md lists them" },
	{ OBSTACLE_NO_LIBC, "no_libc",
	  "the calls do not go into a shared libc, as in a static or Go program" },
	{ OBSTACLE_MUSL, "musl", "the program uses musl, and the I/O modes need glibc" },
	{ OBSTACLE_OWN_RING, "own_io_uring", "the program has an io_uring of its own" },
	{ OBSTACLE_RING_DISABLED, "io_uring_disabled",
	  "the sysctl kernel.io_uring_disabled forbids io_uring" },
	{ OBSTACLE_ALREADY_ON, "already_on",
	  "it is already on, and passes these calls to the kernel; 'bysyscall run --stats' says "
	  "why" },
};

const char *obstacle_explain(enum obstacle obstacle, const char **name)
{
	size_t i = 0;

	while (i < ARRAY_SIZE(explanations) - 1 && explanations[i].obstacle != obstacle)
		i++;
	*name = explanations[i].name;
	return explanations[i].reason;
}

/* As for the library, any doubt is a refusal. */
static unsigned int refused_by(int filter_map, __u64 filter)
{
	static struct filter_copy copy;
	unsigned int refused = 0;

	for (int i = 0; filter; filter = copy.older) {
		if (i++ == LONGEST_FILTER_CHAIN || bpf_map_lookup_elem(filter_map, &filter, &copy))
			return ~0U;
		refused |= refusals_of(&(struct sock_fprog){ copy.length, copy.code }, ~0U);
	}
	return refused;
}

/* A path that is missing belongs to the file system of its nearest folder. */
static bool is_served(const struct target *target, char *path)
{
	struct statfs system = { 0 };
	int fd = target_open(target, path);

	while (fd < 0 && strlen(path) > 1)
		fd = target_open(target, path = dirname(path));
	fstatfs(fd, &system);
	close(fd);
	return paths_mode_serves(system.f_type) || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Of the repeated lookups. The hook sees only their text, and so cannot tell. */
static double unserved_share(const struct profile *profile, const struct target *target,
			     int lookup_map)
{
	double all = 0, unserved = 0;
	struct asked_path asked;
	__u64 key;

	for (int end = bpf_map_get_next_key(lookup_map, NULL, &key); !end;
	     end = bpf_map_get_next_key(lookup_map, &key, &key)) {
		if (bpf_map_lookup_elem(lookup_map, &key, &asked) || asked.is_open ||
		    asked.target != profile->target ||
		    asked.count <= COLD_LOOKUPS / (target->is_surveyed ? SURVEY_LENIENCE : 1) ||
		    !strcmp(asked.name.text, "/etc/localtime"))
			continue;
		all += asked.count;
		unserved += is_served(target, asked.name.text) ? 0 : asked.count;
	}
	return all ? unserved / all : 0;
}

/* As a container is that has been set up for us. */
static bool is_root_prepared(const struct target *target)
{
	int fd = target_open(target, QUERY_DIR);
	struct stat theirs, ours;

	return fd >= 0 && !close(fd) && !fstat(target->root, &theirs) && !stat("/", &ours) &&
	       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

/* One that has ended, or that we cannot see, gets the benefit of the doubt. */
static bool can_have_modes(json_object *peer)
{
	const char *maps = proc_read((pid_t)json_number(peer, "pid"), "maps", &(size_t){ 0 });

	return !*maps || strstr(maps, "/libc.so.6") || strstr(maps, "/libc-2.");
}

static bool have_peers_glibc(json_object *peers)
{
	for (size_t i = 0; i < json_object_array_length(peers); i++)
		if (can_have_modes(json_object_array_get_idx(peers, i)))
			return true;
	return !json_object_array_length(peers);
}

static void add_class(struct profile *profile, struct call_class class, double share)
{
	class.calls *= share;
	class.nanoseconds *= share;
	if (class.calls)
		profile->classes[profile->class_count++] = class;
}

void obstacles_find(struct profile *profile, const struct target *target, int filter_map,
		    int lookup_map)
{
	double unserved_lookups = unserved_share(profile, target, lookup_map);
	unsigned int everywhere = kernel_has(FEATURE_IO_URING) ? 0 : OBSTACLE_RING_DISABLED;
	unsigned int nowhere =
		is_root_prepared(target) ? OBSTACLE_STARTED_IN_ROOT | OBSTACLE_CHROOT : 0;

	profile->classes = allocate(2 * profile->site_count + 1, sizeof(*profile->classes));
	if (!kernel_has(FEATURE_PATH_TRACEPOINTS))
		everywhere |= OBSTACLE_OLD_KERNEL;
	if (!have_peers_glibc(profile->peers))
		everywhere |= OBSTACLE_PEER;
	/* With the library loaded, the ring may be its own. */
	if (profile->calls[SYS_io_uring_enter].count && !target->has_library)
		everywhere |= OBSTACLE_OWN_RING;
	for (const struct site *site = profile->sites; site < profile->sites + profile->site_count;
	     site++) {
		double unserved = site->key.kind == KIND_LOOKUP ? unserved_lookups : 0;
		struct call_class class = { .kind = site->key.kind % KIND_COUNT,
					    .obstacles =
						    (site->key.obstacles | everywhere) & ~nowhere,
					    .is_filtered = site->key.filter,
					    .is_local = site->key.is_local,
					    .calls = (double)site->totals.count,
					    .nanoseconds = true_cost(profile, &site->totals) };

		if (class.kind == KIND_OTHER && !class.is_local)
			continue;
		class.refused = refused_by(filter_map, site->key.filter);
		class.obstacles |= site_is_preloadable(site) ? 0 : OBSTACLE_NO_LIBC;
		class.obstacles |= is_musl(&site->place) ? OBSTACLE_MUSL : 0;
		add_class(profile, class, 1 - unserved);
		class.obstacles |= OBSTACLE_FILE_SYSTEM;
		add_class(profile, class, unserved);
	}
}

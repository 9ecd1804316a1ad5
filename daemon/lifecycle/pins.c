// SPDX-License-Identifier: MIT
/*
 * Publishing and withdrawing an instance. The order keeps one rule true wherever the command is
 * killed: while any slot is valid, every hook is pinned.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/control.h"
#include "abi/inode_watch.h"
#include "command.h"
#include "instance.h"
#include "names.h"

#include "bysyscall.skel.h"

#define BACKUP_DIR PUBLIC_DIR "/private"
#define ANY_PUBLIC PUBLIC_DIR "/*-v[0-9]*" /* the kernel may keep files of its own there */
#define DETACH_MILLISECONDS 5000

/*
 * Everything private is pinned twice. Removing or unmounting one directory by hand would otherwise
 * detach the hooks, and leave running clients with stale answers.
 */
static const char *const private_dirs[] = { PIN_DIR, BACKUP_DIR };

static int pin_private(int fd, const char *name)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(private_dirs); i++) {
		snprintf(path, sizeof(path), "%s/%s", private_dirs[i], name);
		if ((mkdir(private_dirs[i], 0700) && errno != EEXIST) || bpf_obj_pin(fd, path))
			return fail("cannot pin %s: %m; check that the mount is writable", path);
	}
	return 0;
}

/* Opening a pin takes write permission. It appears under its name only once it has that. */
static int pin_staged(int fd, const char *staged, const char *path, const struct request *request)
{
	mode_t mode = request->gid == EVERY_GROUP ? 0666 : 0660;

	if (bpf_obj_pin(fd, staged) || chown(staged, 0, request->gid) ||
	    chmod(staged, request->root_only ? 0600 : mode) || rename(staged, path))
		return fail("cannot publish %s: %m; check that the mount is writable", path);
	return 0;
}

static int pin_for_broker(int fd, const char *name, mode_t mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), TABLES_DIR "/%s", name);
	if (bpf_obj_pin(fd, path) || chmod(path, mode))
		return fail("cannot pin %s: %m; check that the mount is writable", path);
	return 0;
}

/* Says something by existing, to clients that must not call bpf() to find out. */
static int publish_flag_dir(const char *path, bool is_so)
{
	if (is_so && (mkdir(path, 0) || chmod(path, 0555)))
		return fail("cannot publish %s: %m; check that the mount is writable", path);
	return 0;
}

static int publish_off_flags(const union description *description)
{
	const unsigned int offered =
		(GROUP_FILES | GROUP_PATHS) & ~description->request.groups & ~description->declined;
	char path[PATH_MAX];

	for (int bit = 0; group_names[bit]; bit++) {
		snprintf(path, sizeof(path), PUBLIC_OFF_FORMAT, group_names[bit]);
		if (publish_flag_dir(path, offered & 1U << bit))
			return -1;
	}
	return 0;
}

static int pin_hooks(const struct bpf_object_skeleton *skeleton)
{
	for (int i = 0; i < skeleton->prog_cnt; i++) {
		const struct bpf_link *link = *skeleton->progs[i].link;

		if (link && pin_private(bpf_link__fd(link), skeleton->progs[i].name))
			return -1;
	}
	return 0;
}

static int pin_description(const union description *description)
{
	const int fd = value_create(PIN_DESCRIPTION, description, sizeof(*description));

	if (fd < 0)
		return fail("cannot create a map: %m; free some memory");
	return pin_private(fd, PIN_DESCRIPTION);
}

/* Putting the tables in their map waits until the last daemon's hooks have left them. */
static int take_over_tables(const struct bysyscall *programs, const struct request *request)
{
	struct bpf_link *recount;
	int error;

	if (tables_install(bpf_map__fd(programs->maps.tables), request,
			   programs->rodata->settings.hash_key))
		return -1;
	recount = bpf_program__attach_iter(programs->progs.recount, NULL);
	error = !recount || run_program(bpf_program__fd(programs->progs.adopt)) ||
		run_iterator(bpf_link__fd(recount)) ||
		run_program(bpf_program__fd(programs->progs.open_tables));
	bpf_link__destroy(recount);
	return error ? fail("cannot open the tables: %m; set BYSYSCALL_DEBUG=1 to see why") : 0;
}

static int make_spares(const struct bysyscall *programs)
{
	if (pin_for_broker(bpf_map__fd(programs->maps.tables), PIN_TABLES, 0600) ||
	    pin_for_broker(bpf_program__fd(programs->progs.count_spares), PIN_COUNT_SPARES, 0600))
		return -1;
	if (tables_keep_spares(TABLES_DIR) < 0)
		return fail("cannot make tables for containers: %m; free some memory");
	return 0;
}

/* The query comes last, and so shows that the rest is there. */
static int publish_to_clients(const struct bysyscall *programs, const struct request *request)
{
	const int table = tables_open_host();
	const struct bpf_link *watch = programs->links.watch_inode;
	const int error =
		pin_for_broker(bpf_program__fd(programs->progs.find_grant), PIN_FIND_GRANT, 0666) ||
		pin_staged(table, BACKUP_DIR "/staged", PUBLIC_TABLE, request) ||
		(watch && pin_staged(bpf_link__fd(watch), STAGED_PIN, WATCH_PIN, request)) ||
		pin_staged(bpf_link__fd(programs->links.answer_query), STAGED_PIN, QUERY_PIN,
			   request);

	close(table);
	return -error;
}

int instance_publish(const struct bysyscall *programs, union description *description)
{
	struct stat pins = { 0 };

	stat(BPF_FS, &pins);
	description->pin_device = pins.st_dev;
	if (chown(PRIVATE_DIR, 0, 0) || chmod(PRIVATE_DIR, 0700))
		return fail("cannot guard " PRIVATE_DIR ": %m; check that the mount is writable");
	if (pin_private(bpf_program__fd(programs->progs.retire), PIN_RETIRE) ||
	    pin_hooks(programs->skeleton) ||
	    pin_private(bpf_map__fd(programs->maps.owners), PIN_OWNERS) ||
	    pin_description(description) || take_over_tables(programs, &description->request) ||
	    make_spares(programs) || publish_off_flags(description))
		return -1;
	return publish_to_clients(programs, &description->request);
}

int instance_open_pin(const char *name)
{
	int fd = open_pin_in(BACKUP_DIR, name);

	return fd >= 0 ? fd : open_pin_in(PIN_DIR, name);
}

/* Returns false if no daemon is running, of this release or another. */
bool instance_describe(union description *description)
{
	const size_t shared = offsetof(union description, has_default_groups);

	if (!value_read(instance_open_pin(PIN_DESCRIPTION), description))
		return false;
	if (strcmp(description->layout, LAYOUT_VERSION) != 0)
		memset(description->size + shared, 0, sizeof(*description) - shared);
	return true;
}

/* As far as we can tell, which for another layout is not at all. */
bool instance_takes_clients(const union description *running)
{
	return strcmp(running->layout, LAYOUT_VERSION) != 0 || !access(QUERY_PIN, F_OK);
}

bool instance_is_intact(void)
{
	return !access(PUBLIC_TABLE, F_OK) && !access(QUERY_PIN, F_OK) &&
	       count_matches(PIN_DIR "/*") == count_matches(BACKUP_DIR "/*");
}

static int remove_matches(const char *pattern)
{
	return for_each_match(pattern, remove);
}

static int retire(const char *directory)
{
	int fd = open_pin_in(directory, PIN_RETIRE);

	if (fd == -ENOENT)
		return 0;
	if (fd < 0 || run_program(fd))
		return fail("cannot revoke the clients' slots: %m; the hooks stay, so try again "
			    "with CAP_BPF");
	return close(fd);
}

static int remove_pin_dir(void)
{
	return remove_matches(PIN_DIR "/*") ?: remove_matches(PIN_DIR);
}

/* Returns the id of a hook if BPF_FS no longer shows its pins, or else zero, or -1. */
static long reach_covered_pins(void)
{
	struct bpf_link_info hook = { 0 };
	union description running;
	struct stat pins = { 0 };
	int fd;

	stat(BPF_FS, &pins);
	if (!instance_describe(&running) || !running.pin_device ||
	    running.pin_device == pins.st_dev)
		return 0;
	fd = instance_open_pin("on_exit");
	bpf_obj_get_info_by_fd(fd, &hook, &(__u32){ sizeof(hook) });
	close(fd);
	/* The backup pins keep the hooks until the daemon has been retired. */
	return mounts_uncover(running.pin_device, remove_pin_dir) ?: (long)hook.id;
}

static int await_detachment(__u32 hook)
{
	for (int i = 0; i < DETACH_MILLISECONDS; i++) {
		const int fd = bpf_link_get_fd_by_id(hook);

		if (fd < 0)
			return 0;
		close(fd);
		usleep(1000);
	}
	return fail("the hooks serve nobody now, but are still attached, by pins that are out of "
		    "reach; remove " PIN_DIR " where the daemon was started");
}

/* Removes an instance of any release, whole or in part. */
int instance_withdraw(void)
{
	const long covered_hook = reach_covered_pins();

	if (covered_hook < 0 || remove_matches(QUERY_DIR "/*") || remove_matches(ANY_PUBLIC) ||
	    retire(PIN_DIR) || retire(BACKUP_DIR) || remove_pin_dir() ||
	    remove_matches(BACKUP_DIR "/*") || remove_matches(BACKUP_DIR) || tables_prune())
		return -1;
	return covered_hook ? await_detachment(covered_hook) : 0;
}

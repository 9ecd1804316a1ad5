// SPDX-License-Identifier: MIT
/*
 * Publishing and withdrawing an instance. The order keeps one rule true wherever the command is
 * killed: while any slot is valid, every hook is pinned.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "control.h"
#include "doorbell.h"
#include "instance.h"
#include "names.h"

#include "bysyscall.skel.h"

#define SPARE_DIR PUBLIC_DIR "/private"
#define ANY_PUBLIC PUBLIC_DIR "/*-v[0-9]*" /* the kernel may keep files of its own there */
#define ANY_ENROL PUBLIC_DIR "/enrol-v*"

/*
 * Everything private is pinned twice. Removing or unmounting one directory by hand would otherwise
 * detach the hooks, and leave running clients with stale answers.
 */
static const char *const private_dirs[] = { PIN_DIR, SPARE_DIR };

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

static int pin_public(int fd, const char *path, const struct request *request)
{
	return pin_staged(fd, SPARE_DIR "/staged", path, request);
}

static int pin_for_broker(int fd, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), GRANTS_DIR "/%s", name);
	if (bpf_obj_pin(fd, path) || chmod(path, 0666))
		return fail("cannot pin %s: %m; check that the mount is writable", path);
	return 0;
}

/* A broker that cannot pass the gate is put behind it, by systemd or by starting as root. */
static int publish_confined(const struct bysyscall *programs, const union description *description)
{
	const struct request *request = &description->request;
	const mode_t gate = request->gid == EVERY_GROUP ? 0755 : 0750;
	char name[32];

	if (chown(GRANTS_GATE, 0, request->gid) ||
	    chmod(GRANTS_GATE, request->root_only ? 0700 : gate))
		return fail("cannot guard " GRANTS_GATE ": %m; check that the mount is writable");
	for (unsigned int number = HOST_TABLE; number <= description->tenants; number++) {
		snprintf(name, sizeof(name), PIN_TABLE_FORMAT, number);
		if (pin_for_broker(number == HOST_TABLE ? bpf_map__fd(programs->maps.table)
							: tenants_table(number),
				   name))
			return -1;
	}
	tenants_close();
	if (programs->links.watch_inode && pin_staged(bpf_link__fd(programs->links.watch_inode),
						      GRANTS_DIR "/staged", WATCH_PIN, request))
		return -1;
	return pin_for_broker(bpf_program__fd(programs->progs.find_grant), PIN_FIND_GRANT)
		       ?: pin_staged(bpf_link__fd(programs->links.inquire), GRANTS_DIR "/staged",
				     INQUIRY_PIN, request);
}

/* Says something by existing, to clients that must not call bpf() to find out. */
static int publish_sign(const char *path, bool is_so)
{
	if (is_so && (mkdir(path, 0) || chmod(path, 0555)))
		return fail("cannot publish %s: %m; check that the mount is writable", path);
	return 0;
}

static int publish_off_signs(const union description *description)
{
	const unsigned int offered =
		(GROUP_FILES | GROUP_PATHS) & ~description->request.groups & ~description->declined;
	char path[PATH_MAX];

	for (int bit = 0; group_names[bit]; bit++) {
		snprintf(path, sizeof(path), PUBLIC_OFF_FORMAT, group_names[bit]);
		if (publish_sign(path, offered & 1U << bit))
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

int instance_publish(const struct bysyscall *programs, const union description *description)
{
	const struct request *request = &description->request;

	if (pin_private(bpf_program__fd(programs->progs.retire), PIN_RETIRE) ||
	    pin_hooks(programs->skeleton) ||
	    pin_private(bpf_map__fd(programs->maps.holders), PIN_HOLDERS) ||
	    pin_description(description) ||
	    pin_public(bpf_link__fd(programs->links.tell_filtered), PUBLIC_FILTERED, request) ||
	    publish_sign(PUBLIC_RESTRICTED, request->root_only || request->gid != EVERY_GROUP) ||
	    publish_off_signs(description) ||
	    pin_public(bpf_map__fd(programs->maps.doorbell), PUBLIC_DOORBELL, request) ||
	    pin_public(bpf_map__fd(programs->maps.table), PUBLIC_TABLE, request))
		return -1;
	return pin_public(bpf_program__fd(programs->progs.enrol), PUBLIC_ENROL, request)
		       ?: formers_adopt(programs) ?: publish_confined(programs, description);
}

static int open_in(const char *directory, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return bpf_obj_get(path);
}

int instance_open_pin(const char *name)
{
	int fd = open_in(SPARE_DIR, name);

	return fd >= 0 ? fd : open_in(PIN_DIR, name);
}

/* Returns false if no daemon is running, of this release or another. */
bool instance_describe(union description *description)
{
	return count_matches(ANY_ENROL) &&
	       value_read(instance_open_pin(PIN_DESCRIPTION), description);
}

bool instance_is_intact(void)
{
	return !access(PUBLIC_TABLE, F_OK) && !access(PUBLIC_FILTERED, F_OK) &&
	       !access(INQUIRY_PIN, F_OK) &&
	       count_matches(PIN_DIR "/*") == count_matches(SPARE_DIR "/*");
}

static int remove_matches(const char *pattern)
{
	return for_each_match(pattern, remove);
}

static int retire(const char *directory)
{
	int fd = open_in(directory, PIN_RETIRE);

	if (fd == -ENOENT)
		return 0;
	if (fd < 0 || run_program(fd))
		return fail("cannot revoke the clients' slots: %m; the hooks stay, so try again "
			    "with CAP_BPF");
	return close(fd);
}

/* Removes an instance of any release, whole or in part. */
int instance_withdraw(void)
{
	if (remove_matches(INQUIRY_DIR "/*") || remove_matches(ANY_ENROL) || retire(PIN_DIR) ||
	    retire(SPARE_DIR) || remove_matches(PIN_DIR "/*") || remove_matches(PIN_DIR) ||
	    remove_matches(SPARE_DIR "/*") || remove_matches(SPARE_DIR) ||
	    remove_matches(ANY_PUBLIC) || formers_keep() || remove_matches(GRANTS_DIR "/*"))
		return -1;
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * A confined client may ask for a new table only once its old one says that this is safe. So each
 * daemon takes over the tables that such clients still map. marks.h has the protocol.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "control.h"
#include "instance.h"

#include "bysyscall.skel.h"

#define FORMER_DIR GRANTS_GATE "/former"
#define ANY_TABLE "/table*-v" LAYOUT_VERSION
/* A family must have the same hash under each daemon. */
#define KEY_PIN FORMER_DIR "/key-v" LAYOUT_VERSION

int formers_find_key(struct mark_key *key)
{
	if (value_read(bpf_obj_get(KEY_PIN), key))
		return 0;
	return getrandom(key, sizeof(*key), 0) < 0 ? -1 : 0;
}

static bool is_awaited(const char *path)
{
	static struct marks marks;

	return value_read(bpf_obj_get(path), &marks) && marks.state == MARKS_UNWATCHED;
}

/* Named after its inode, which no other pin has. */
static int keep_if_awaited(const char *path)
{
	char kept[PATH_MAX];
	struct stat pin;

	if (!is_awaited(path) || stat(path, &pin))
		return unlink(path);
	snprintf(kept, sizeof(kept), FORMER_DIR "/" PIN_TABLE_FORMAT, (unsigned int)pin.st_ino);
	return rename(path, kept);
}

int formers_keep(void)
{
	if (access(KEY_PIN, F_OK))
		return formers_remove();
	if (for_each_match(FORMER_DIR ANY_TABLE, keep_if_awaited) ||
	    for_each_match(GRANTS_DIR ANY_TABLE, keep_if_awaited))
		return -1;
	return count_matches(FORMER_DIR ANY_TABLE) ? 0 : formers_remove();
}

int formers_remove(void)
{
	return for_each_match(FORMER_DIR "/*", remove) ?: for_each_match(FORMER_DIR, remove);
}

static int pin_key(const struct mark_key *key)
{
	int fd;

	if (!access(KEY_PIN, F_OK))
		return 0;
	fd = value_create("mark_key", key, sizeof(*key));
	return fd < 0 || (mkdir(FORMER_DIR, 0700) && errno != EEXIST) ? -1
								      : bpf_obj_pin(fd, KEY_PIN);
}

static int hand_over(const struct bysyscall *programs, char *const *paths, __u32 count)
{
	__u32 indexes[MAX_FORMER_TABLES], updated = count;
	int tables[MAX_FORMER_TABLES], error;

	for (__u32 i = 0; i < count; i++) {
		indexes[i] = i;
		tables[i] = bpf_obj_get(paths[i]);
	}
	error = bpf_map_update_batch(bpf_map__fd(programs->maps.former_tables), indexes, tables,
				     &updated, NULL);
	for (__u32 i = 0; i < count; i++)
		close(tables[i]);
	return error;
}

static int take_census(const struct bysyscall *programs)
{
	struct bpf_link *link = bpf_program__attach_iter(programs->progs.take_census, NULL);
	const int error = link ? run_iterator(bpf_link__fd(link)) : -1;

	bpf_link__destroy(link);
	return error;
}

int formers_adopt(const struct bysyscall *programs)
{
	int error = pin_key(&programs->rodata->settings.mark_key);
	glob_t found = { 0 };

	if (!error && programs->rodata->settings.sees_filters &&
	    !glob(FORMER_DIR ANY_TABLE, 0, NULL, &found))
		error = hand_over(programs, found.gl_pathv,
				  found.gl_pathc < MAX_FORMER_TABLES ? found.gl_pathc
								     : MAX_FORMER_TABLES)
				?: take_census(programs);
	globfree(&found);
	return error ? fail("cannot take over the tables in " FORMER_DIR
			    ": %m; remove that folder, "
			    "and restart the confined clients")
		     : 0;
}

// SPDX-License-Identifier: MIT
/*
 * Makes the tables, and removes them. Each is pinned in TABLES_DIR for as long as anybody maps it,
 * so that running clients are served by one daemon after another.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/control.h"
#include "command.h"
#include "instance.h"
#include "kernel_features.h"

#define ANY_TABLE TABLES_DIR "/table[0-9]*-v" LAYOUT_VERSION
#define HISTORY_PIN TABLES_DIR "/history-v" LAYOUT_VERSION

/* Room for one process of 65,536 threads, or of 8,192, beside the rest of the machine. */
#define MANY_SLOTS (65536 + CHUNK_SLOTS)
#define FEW_SLOTS (8192 + CHUNK_SLOTS)
#define LARGEST_BATCH 128

/* What a daemon must know of those that have had the tables before. */
struct history {
	__u64 hash_key[2];
	__u32 gid, root_only;
};

struct batch {
	__u32 count, numbers[MAX_TABLES];
	int fds[MAX_TABLES];
};

static const char *pin_of(__u32 number, const char *folder)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" PIN_TABLE_FORMAT, folder, number);
	return path;
}

static __u32 chunks_for(__u32 slots)
{
	return (sizeof(struct table) + slots * sizeof(struct slot) + CHUNK_SIZE - 1) / CHUNK_SIZE;
}

/* Once a map is frozen, only BPF programs can write it. */
int table_create(__u32 slots)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "table", sizeof(__u32), CHUNK_SIZE,
				      chunks_for(slots), &options);

	if (fd < 0 || !bpf_map_freeze(fd))
		return fd;
	close(fd);
	return -1;
}

/* Each client maps the whole table, at each exec. */
__u32 tables_default_slots(void)
{
	return kernel_has(FEATURE_LAZY_MAPPINGS) ? MANY_SLOTS : FEW_SLOTS;
}

int tables_find_key(__u64 key[2])
{
	struct history history;

	if (!value_read(bpf_obj_get(HISTORY_PIN), &history))
		return getrandom(key, sizeof(history.hash_key), 0) < 0 ? -1 : 0;
	memcpy(key, history.hash_key, sizeof(history.hash_key));
	return 0;
}

/*
 * The command and the broker's helper may both be adding tables, so a number goes to whoever pins
 * it. Whoever can pass PRIVATE_DIR may open the pin.
 */
static int add_new(struct batch *batch, __u32 number, __u32 slots, const char *folder)
{
	const int fd = table_create(slots);

	if (fd < 0)
		return -1;
	if (bpf_obj_pin(fd, pin_of(number, folder)))
		return errno == EEXIST ? close(fd) : close(fd) - 1;
	batch->numbers[batch->count] = number;
	batch->fds[batch->count++] = fd;
	return chmod(pin_of(number, folder), 0666);
}

/* Together, because from Linux 6.8 that waits for one grace period, not for one each. */
static int insert(int tables, struct batch *batch)
{
	__u32 count = batch->count;
	const int error =
		count && bpf_map_update_batch(tables, batch->numbers, batch->fds, &count, NULL);

	/* A table that anyone has open is not handed out. */
	while (batch->count)
		close(batch->fds[--batch->count]);
	return -error;
}

static bool has_room(int fd, __u32 slots)
{
	struct bpf_map_info info = { 0 };

	return !bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) }) &&
	       info.max_entries >= chunks_for(slots);
}

/* Whoever has mapped a table can go on reading it, and so it must not outlast their right to. */
static bool may_keep(int fd, __u32 number, const struct history *before, const struct request *now)
{
	if (now->root_only && !before->root_only)
		return false;
	return number != HOST_TABLE ||
	       (has_room(fd, now->slots) &&
		(before->root_only || now->gid == EVERY_GROUP || now->gid == before->gid));
}

static int record(const struct request *request, const __u64 key[2])
{
	const struct history history = { { key[0], key[1] }, request->gid, request->root_only };
	const int fd = value_create("history", &history, sizeof(history));

	return fd < 0 || bpf_obj_pin(fd, STAGED_PIN) || rename(STAGED_PIN, HISTORY_PIN) ? -1
											: close(fd);
}

int tables_install(int tables, const struct request *request, const __u64 key[2])
{
	static struct batch batch;
	struct history before;
	const bool has_history = value_read(bpf_obj_get(HISTORY_PIN), &before);
	bool has_dropped = false;
	int error = 0;

	for (__u32 number = HOST_TABLE; number < MAX_TABLES && !error; number++) {
		const int fd = bpf_obj_get(pin_of(number, TABLES_DIR));

		if (fd >= 0 && has_history && may_keep(fd, number, &before, request)) {
			batch.numbers[batch.count] = number;
			batch.fds[batch.count++] = fd;
		} else if (fd != -ENOENT) {
			has_dropped = true;
			error = fd < 0 || close(fd) || unlink(pin_of(number, TABLES_DIR));
		}
		/* A later start may ask for the default again. */
		if (number == HOST_TABLE && !batch.count && !error)
			error = add_new(&batch, number, MAX(request->slots, tables_default_slots()),
					TABLES_DIR);
		if (batch.count == LARGEST_BATCH)
			error = insert(tables, &batch);
	}
	if (error || insert(tables, &batch) || record(request, key))
		return fail("cannot set up the tables in " TABLES_DIR ": %m; free some memory");
	if (has_dropped)
		puts("bysyscall: fewer users or more slots need a new table; restart the running "
		     "programs to have them served");
	return 0;
}

int tables_open_host(void)
{
	return bpf_obj_get(pin_of(HOST_TABLE, TABLES_DIR));
}

/* A table that is in the map must never be replaced, even if it has lost its pin. */
static int act_on(const struct spare_count *spares, int tables, const char *folder)
{
	static struct batch batch;
	int error = 0;

	if (spares->surplus != HOST_TABLE)
		return unlink(pin_of(spares->surplus, folder)) ||
				       bpf_map_delete_elem(tables, &spares->surplus)
			       ? -1
			       : 1;
	for (__u32 number = 1; number <= spares->last_number && !error &&
			       batch.count < MIN(spares->lacking, LARGEST_BATCH);
	     number++)
		if (access(pin_of(number, folder), F_OK) &&
		    bpf_map_lookup_elem(tables, &number, &(__u32){ 0 }) == -ENOENT)
			error = add_new(&batch, number, TENANT_SLOTS, folder);
	return insert(tables, &batch) ?: error;
}

int tables_keep_spares(const char *folder)
{
	struct spare_count spares = { 0 };
	const int tables = open_pin_in(folder, PIN_TABLES);
	const int program = open_pin_in(folder, PIN_COUNT_SPARES);
	const int result = tables < 0 || run_program_on(program, &spares, sizeof(spares))
				   ? -1
				   : act_on(&spares, tables, folder);

	close(program);
	close(tables);
	return result;
}

static int remove_unless_mapped(const char *path)
{
	static union {
		struct table_header header;
		char chunk[CHUNK_SIZE];
	} first;

	if (!strcmp(path, HISTORY_PIN) ||
	    (!fnmatch(ANY_TABLE, path, 0) && value_read(bpf_obj_get(path), &first) &&
	     first.header.state == TABLE_CLOSED))
		return 0;
	return remove(path);
}

/* Those of another release go too, wherever behind the gate it has kept them. */
int tables_prune(void)
{
	if (for_each_match(PRIVATE_DIR "/*/*", remove_unless_mapped))
		return -1;
	return count_matches(ANY_TABLE) ? 0 : for_each_match(HISTORY_PIN, remove);
}

// SPDX-License-Identifier: MIT
/* Finds a record in the cache, and runs the scanner if there is none. record.h has the format. */
#include <fcntl.h>
#include <unistd.h>

#include "inject/task.h"
#include "runtime.h"

#define TASK_STACK 2048
#define LONGEST_NAME 32

static const struct cache *cache;

struct request {
	int fd;
	const char *path;
	const char *argv[5];
	char waiters_stack[TASK_STACK], scanners_stack[TASK_STACK];
};

const char *helper_path(const char *name)
{
	static char path[PATH_MAX + LONGEST_NAME];
	size_t folder = strlen(plan.runtime);

	while (folder && plan.runtime[folder - 1] != '/')
		folder--;
	memcpy(path, plan.runtime, folder);
	memcpy(path + folder, name, strlen(name) + 1);
	return path;
}

static bool attach(int id)
{
	static const struct cache *previous;
	long address = sys(SYS_shmat, id, NULL, SHM_RDONLY);

	if (sys_failed(address))
		return false;
	if (previous)
		sys(SYS_shmdt, previous);
	previous = cache;
	cache = (const void *)address;
	plan.cache = id;
	return true;
}

void cache_start(void)
{
	if (!cache_is_ours(plan.cache) || !attach(plan.cache))
		plan.cache = NO_CACHE;
}

static bool has_room(void)
{
	return LOAD(cache->used) <= CACHE_ROOM;
}

static bool make_writable(void)
{
	long id;
	bool is_attached;

	if (cache && has_room() && cache_is_ours(plan.cache))
		return true;
	id = sys(SYS_shmget, IPC_PRIVATE, CACHE_SIZE, 0600);
	if (id < 0)
		return false;
	is_attached = attach((int)id);
	sys(SYS_shmctl, id, IPC_RMID, NULL);
	return is_attached;
}

/* With descriptors of its own, so that closing the file does not drop the program's locks on it. */
static int exec_scanner(void *argument)
{
	const struct request *request = argument;
	long fd = request->fd;

	if (*request->path) {
		sys(SYS_close, STDIN_FILENO);
		fd = sys(SYS_openat, AT_FDCWD, request->path, O_RDONLY | O_NONBLOCK);
	}
	sys(SYS_dup3, fd, STDIN_FILENO, 0);
	sys(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
	sys(SYS_close_range, STDIN_FILENO + 1, ~0U, 0);
	return (int)sys(SYS_execve, request->argv[0], request->argv, (const char *[]){ NULL });
}

/* A task that has exec'd raises SIGCHLD in its parent, so that must not be the program. */
static int wait_for_scanner(void *argument)
{
	struct request *request = argument;

	task_wait(task_start(exec_scanner, request, request->scanners_stack + TASK_STACK, 0, NULL));
	return 0;
}

static const char *scan(int fd, const char *path, enum question question, uint64_t address)
{
	const char *reason = why_helpers_cannot_run(&plan);
	struct request request;

	if (reason)
		return reason;
	if (!make_writable())
		return "it cannot have System V shared memory";
	request = (struct request){ fd, path,
				    .argv = { helper_path(SCANNER_NAME), DECIMAL(plan.cache),
					      DECIMAL(question), DECIMAL(address) } };
	/* Copies of the descriptors would keep open what another thread closes meanwhile. */
	task_wait(task_start(wait_for_scanner, &request, request.waiters_stack + TASK_STACK,
			     CLONE_FILES, NULL));
	return NULL;
}

const char *cache_ask(int fd, const char *path, enum question question, uint64_t address,
		      const struct record **record)
{
	struct stat file = { .st_ino = 0 };
	const char *reason;
	struct key key;

	*record = NULL;
	if (question != ABOUT_VDSO && sys(SYS_newfstatat, fd, path, &file, AT_EMPTY_PATH))
		return "a file that it needs is missing";
	key = key_of(&file, question, address);
	*record = cache ? cache_find(cache, &key) : NULL;
	/* The second try is for a cache that has just filled up. */
	for (int tries = 0; !*record && (!tries || (tries == 1 && !has_room())); tries++) {
		reason = scan(fd, path, question, address);
		if (reason)
			return reason;
		*record = cache_find(cache, &key);
	}
	return *record ? NULL : "the scanner, " SCANNER_NAME ", could not run";
}

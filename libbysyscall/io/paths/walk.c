// SPDX-License-Identifier: MIT
/*
 * Resolves a path one name at a time. Each folder is watched before a name is looked up in it, so
 * while no cell has changed, the kernel's own lookup passes the same inodes.
 */
#include <string.h>

#include "internal.h"

#define MOST_LINKS 8

struct walk {
	struct dependencies *deps;
	long pin;
	long at; /* the descriptor of the last inode, which is ours unless it is the caller's */
	int callers;
	struct inode_watch last;
	int links;
	char *rest; /* in the buffer, which has room before it for a link's text */
	char buffer[2 * LONGEST_PATH];
};

static const struct obstacle none, too_long = { "the path is too long", true },
				   too_deep = { "the path is too deep", true };

#define UNSEEN ", which can change unseen"

const struct obstacle watch_obstacles[WATCH_RESULTS] = {
	[WATCH_BUSY] = { "the path was changing; a later call will try again", false },
	[WATCH_FOREIGN_FILE_SYSTEM] = { "the path's file system is not served; see modes.md",
					true },
	[WATCH_ENCRYPTED] = { "the path is encrypted", true },
	[WATCH_INDEXED] = { "the overlay's index lets the file be copied up unseen", true },
	[WATCH_MIXED_IDS] = { "the thread's real, effective, saved and file system ids differ",
			      false },
	[WATCH_UNMAPPED_IDS] = { "the thread's user namespace maps no ids yet", false },
	[WATCH_BLIND_TO_CHDIR] = { "the light hooks cannot see chdir(), so only absolute paths are "
				   "served; see modes.md",
				   true },
	[WATCH_SPECIAL_FILE] = { "it is a special file" UNSEEN, true },
	[WATCH_COARSE_TIMES] = { "the file has coarse times, and can change unseen", true },
	[WATCH_MAPPED] = { "the file is mapped for writing, and can change unseen", true },
	[WATCH_LEASED] = { "the file may be delegated to a client, which can change it unseen",
			   true },
	[WATCH_UNSTABLE_NUMBER] = { "the overlay gives the file an inode number" UNSEEN, true },
};

static enum watch_result known(__u32 result)
{
	return result < WATCH_RESULTS ? result : WATCH_BUSY;
}

/* A cell that is there already has its earlier value, and so has been watched for longer. */
static bool depend_on(struct dependencies *deps, struct watched_cell cell)
{
	for (unsigned int i = 0; i < deps->count; i++)
		if (deps->watched[i].index == cell.index)
			return true;
	if (deps->count == MOST_DEPENDENCIES || cell.index >= INODE_CELLS)
		return false;
	deps->watched[deps->count++] = cell;
	return true;
}

static struct obstacle watch_inode(struct walk *walk, long fd, struct inode_watch *watch)
{
	struct dependencies *deps = walk->deps;

	*watch = (struct inode_watch){ WATCH_MAGIC, .fd = (int)fd };
	if (sys(SYS_read, walk->pin, watch, sizeof(*watch)) != sizeof(*watch))
		return watch_obstacles[WATCH_BUSY];
	if (watch->result)
		return watch_obstacles[known(watch->result)];
	deps->cells = table->inodes;
	return depend_on(deps, watch->everything) && depend_on(deps, watch->folder) &&
			       depend_on(deps, watch->copy_up) && depend_on(deps, watch->inode)
		       ? none
		       : too_deep;
}

/* Closing a descriptor with O_PATH drops no lock. */
static long open_name(long folder, const char *name)
{
	return sys(SYS_openat, folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

static void move_to(struct walk *walk, long fd)
{
	if (walk->at != walk->callers)
		sys(SYS_close, walk->at);
	walk->at = fd;
}

static struct obstacle start_at_root(struct walk *walk)
{
	const long root = open_name(AT_FDCWD, "/");

	if (root < 0)
		return (struct obstacle){ reason_text(REASON_NO_RESOURCES), false };
	move_to(walk, root);
	return watch_inode(walk, root, &walk->last);
}

/* Puts the link's text before the rest of the path. */
static struct obstacle follow_link(struct walk *walk, long link)
{
	const long room = walk->rest - walk->buffer;
	const long length = sys(SYS_readlinkat, link, "", walk->buffer, room);

	sys(SYS_close, link);
	if (length <= 0 || length == room)
		return too_long;
	if (++walk->links > MOST_LINKS)
		return too_deep;
	walk->rest = memmove(walk->rest - length, walk->buffer, length);
	return *walk->rest == '/' ? start_at_root(walk) : none;
}

static struct obstacle take_step(struct walk *walk, bool follows, bool *is_missing)
{
	char *name = walk->rest, *end = name + strcspn(name, "/");
	const char after = *end;
	struct obstacle obstacle;
	struct inode_watch watch;
	bool goes_up;
	long fd;

	*end = '\0';
	goes_up = !strcmp(name, "..");
	fd = open_name(walk->at, name);
	*end = after;
	walk->rest = end;
	*is_missing = fd == -ENOENT || fd == -ENOTDIR;
	if (fd < 0)
		return *is_missing
			       ? none
			       : (struct obstacle){ "a part of the path cannot be opened", false };

	obstacle = watch_inode(walk, fd, &watch);
	/* That passes a mount point, which we have not watched. */
	if (!obstacle.reason && goes_up && watch.mount != walk->last.mount)
		obstacle = (struct obstacle){ "the path leaves a mount by '..'", true };
	if (!obstacle.reason && (watch.traits & INODE_IS_LINK) && (follows || after))
		return follow_link(walk, fd);
	move_to(walk, fd);
	walk->last = watch;
	return obstacle;
}

struct obstacle walk_path(struct dependencies *deps, int fd, const char *path, bool follows,
			  struct walk_end *end)
{
	const size_t size = strlen(path) + 1;
	struct walk walk = { deps, open_as_the_loader_does(WATCH_PIN), fd, .callers = fd };
	struct obstacle obstacle;

	*end = (struct walk_end){ 0 };
	if (walk.pin < 0)
		return (struct obstacle){ reason_text(reason_for_error(walk.pin)), false };
	/* A bad descriptor of the caller's must not pass for one of ours. */
	if (*path == '/')
		walk.at = walk.callers = AT_FDCWD;
	walk.rest = memcpy(walk.buffer + sizeof(walk.buffer) - size, path, size);
	obstacle = *path == '/' ? start_at_root(&walk) : watch_inode(&walk, fd, &walk.last);
	while (!obstacle.reason && !end->is_missing && *(walk.rest += strspn(walk.rest, "/")))
		obstacle = take_step(&walk, follows, &end->is_missing);
	move_to(&walk, walk.callers);
	sys(SYS_close, walk.pin);
	end->traits = walk.last.traits;
	end->status = known(walk.last.status);
	end->place = walk.last.place;
	return obstacle;
}

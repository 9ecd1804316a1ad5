// SPDX-License-Identifier: MIT
/* Watches first, and asks the kernel afterwards. A change in between then shows in the cells. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/connect/enrol.h"
#include "internal.h"

#define STATX_SIZE_IN_BYTES 256

static const struct obstacle none;

static bool follows_links(struct lookup lookup)
{
	if (lookup.kind == LOOKUP_OPEN)
		return !(lookup.flags & O_NOFOLLOW);
	return lookup.kind != LOOKUP_READLINK && !(lookup.flags & AT_SYMLINK_NOFOLLOW);
}

/* For an open, a stat that fails in the same way. The open itself might block, or succeed. */
static void ask_kernel(struct lookup lookup, const char *path, struct answer *answer)
{
	const int stat_flags = follows_links(lookup) ? 0 : AT_SYMLINK_NOFOLLOW;

	answer->size = 0;
	switch (lookup.kind) {
	case LOOKUP_STAT:
		answer->result = sys(SYS_newfstatat, lookup.fd, path, answer->bytes, lookup.flags);
		answer->size = sizeof(struct stat);
		break;
	case LOOKUP_STATX:
		answer->result =
			sys(SYS_statx, lookup.fd, path, lookup.flags, lookup.detail, answer->bytes);
		answer->size = STATX_SIZE_IN_BYTES;
		break;
	case LOOKUP_ACCESS:
		answer->result = lookup.flags ? sys(SYS_faccessat2, lookup.fd, path, lookup.detail,
						    lookup.flags)
					      : sys(SYS_faccessat, lookup.fd, path, lookup.detail);
		break;
	case LOOKUP_READLINK:
		answer->result =
			sys(SYS_readlinkat, lookup.fd, path, answer->bytes, LONGEST_ANSWER);
		answer->size = answer->result;
		break;
	case LOOKUP_GETCWD:
		answer->result = sys(SYS_getcwd, answer->bytes, LONGEST_ANSWER);
		answer->size = answer->result;
		break;
	default:
		answer->result = sys(SYS_newfstatat, lookup.fd, path, answer->bytes, stat_flags);
	}
	if (answer->result < 0)
		answer->size = 0;
}

static struct obstacle watch_thread(struct dependencies *deps, const struct attempt *attempt)
{
	const bool uses_descriptor = *attempt->path != '/' && attempt->lookup.fd != AT_FDCWD;
	const enum reason failure = enrol_watching(
		&self, uses_descriptor ? attempt->lookup.fd : NO_WATCH, &deps->descriptor);
	const unsigned int groups = LOAD(table->header.groups);

	if (failure)
		return (struct obstacle){ reason_text(failure), false };
	if (!(groups & options.groups & GROUP_PATHS))
		return (struct obstacle){
			options.groups & GROUP_PATHS
				? "the daemon lacks the paths group; run 'sudo "
				  "bysyscall --calls +paths', on Linux 6.14 or later"
				: reason_text(REASON_OPTED_OUT),
			true
		};
	deps->key = read_begin(&deps->slot);
	deps->count = 0;
	deps->descriptor_cells = uses_descriptor ? table->descriptors : NULL;
	if (uses_descriptor && !(groups & GROUP_FILES))
		return (struct obstacle){ "descriptors need the daemon's files group", true };
	if (uses_descriptor && !deps->descriptor.fingerprint)
		return (struct obstacle){ descriptor_reason(&deps->descriptor), true };
	return none;
}

/* The name is right while the folder is the same, and is still what the name leads to. */
static struct obstacle watch_folder(struct dependencies *deps, struct answer *answer)
{
	struct walk_end folder, named;
	struct obstacle obstacle = walk_path(deps, AT_FDCWD, "", true, &folder);
	char name[LONGEST_ANSWER] = "";

	if (obstacle.reason)
		return obstacle;
	if (sys(SYS_getcwd, name, sizeof(name)) == -ERANGE)
		return (struct obstacle){ "the folder's name is too long", true };
	if (*name != '/')
		return (struct obstacle){ "no path leads to the folder", true };
	obstacle = walk_path(deps, AT_FDCWD, name, true, &named);
	if (obstacle.reason)
		return obstacle;
	ask_kernel((struct lookup){ .kind = LOOKUP_GETCWD }, "", answer);
	return !named.is_missing && named.place == folder.place && answer->result > 0 &&
			       !strcmp(name, (const char *)answer->bytes)
		       ? none
		       : watch_obstacles[WATCH_BUSY];
}

static struct obstacle check_last(struct lookup lookup, struct walk_end end)
{
	const bool needs_status = lookup.kind == LOOKUP_STAT || lookup.kind == LOOKUP_STATX ||
				  lookup.kind == LOOKUP_ZONE;

	if (end.is_missing)
		return none;
	if (needs_status && end.status)
		return watch_obstacles[end.status];
	if (lookup.kind == LOOKUP_ACCESS && (lookup.detail & W_OK) &&
	    !(end.traits & INODE_HAS_EXACT_WRITABILITY))
		return (struct obstacle){ "Btrfs can make a file read-only unseen", true };
	return none;
}

static bool can_be_kept(struct lookup lookup, const struct answer *answer)
{
	if (answer->result == -ENOENT || answer->result == -ENOTDIR)
		return true;
	if (lookup.kind == LOOKUP_READLINK)
		return answer->result == -EINVAL ||
		       (answer->result > 0 && answer->result < LONGEST_ANSWER);
	return !answer->result && lookup.kind != LOOKUP_OPEN;
}

struct obstacle learn(const struct attempt *attempt, struct dependencies *deps,
		      struct answer *answer)
{
	const struct lookup lookup = attempt->lookup;
	struct obstacle obstacle = watch_thread(deps, attempt);
	struct walk_end end;

	if (obstacle.reason)
		return obstacle;
	if (lookup.kind == LOOKUP_GETCWD)
		return watch_folder(deps, answer);
	/* A watch needs somebody to have asked for the file's times, as the program may not. */
	if (lookup.kind == LOOKUP_STATX)
		ask_kernel((struct lookup){ LOOKUP_STAT, lookup.fd,
					    lookup.flags & ~AT_STATX_SYNC_TYPE, 0 },
			   attempt->path, answer);
	obstacle = walk_path(deps, lookup.fd, attempt->path, follows_links(lookup), &end);
	if (!obstacle.reason)
		obstacle = check_last(lookup, end);
	if (obstacle.reason)
		return obstacle;
	ask_kernel(lookup, attempt->path, answer);
	return can_be_kept(lookup, answer) ? none : watch_obstacles[WATCH_BUSY];
}

static void drop_lagging_fields(enum lookup_kind kind, struct answer *answer)
{
	struct statx *extended = (struct statx *)answer->bytes;
	struct stat *status = (struct stat *)answer->bytes;

	if (kind == LOOKUP_STATX) {
		extended->stx_atime = (struct statx_timestamp){ 0 };
		extended->stx_blocks = 0;
	} else if (kind == LOOKUP_STAT || kind == LOOKUP_ZONE) {
		status->st_atim = (struct timespec){ 0 };
		status->st_blocks = 0;
	}
}

bool kernel_agrees(const struct attempt *attempt, struct answer kept)
{
	const enum lookup_kind kind = attempt->lookup.kind;
	struct answer now = { .size = 0 };

	ask_kernel(attempt->lookup, attempt->path, &now);
	drop_lagging_fields(kind, &now);
	drop_lagging_fields(kind, &kept);
	return now.result == kept.result &&
	       !memcmp(now.bytes, kept.bytes, kind == LOOKUP_ZONE ? sizeof(struct stat) : now.size);
}

// SPDX-License-Identifier: MIT
/*
 * Datagrams cannot be put back. So when a socket is shared, its inbox becomes a bequest: memory
 * that every holder of the socket finds by the socket's cookie, and reads before it asks the
 * kernel. System V memory, because that outlasts an exec with no descriptor, and is there in a
 * chroot.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "inbox.h"

#define KEY_PREFIX 0x62000000
#define KEY_COOKIE 0x00ffffff

/* We cannot tell a bequest that is on its way from one whose socket has gone, except by age. */
#define MOST_UNCLAIMED 64

static key_t key_of(uint64_t cookie)
{
	return (key_t)(KEY_PREFIX | (cookie & KEY_COOKIE));
}

static bool has_prefix(key_t key)
{
	return (key & ~KEY_COOKIE) == KEY_PREFIX;
}

/* It is never used again while the machine is up. What is no socket has 0. */
static uint64_t cookie_of(int fd)
{
	uint64_t cookie = 0;

	sys(SYS_getsockopt, fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

/* Another user's could hold forged datagrams. */
static bool is_ours(const struct shmid_ds *segment)
{
	return has_prefix(segment->shm_perm.__key) &&
	       segment->shm_segsz == sizeof(struct arrivals) &&
	       segment->shm_perm.cuid == sys(SYS_geteuid);
}

static long find(uint64_t cookie)
{
	return sys(SYS_shmget, key_of(cookie), 0, 0);
}

static void remove_segment(long id)
{
	sys(SYS_shmctl, id, IPC_RMID, NULL);
}

static void make_room(void)
{
	long last = sys(SYS_shmctl, 0, SHM_INFO, &(struct shm_info){ 0 }), oldest = -1;
	time_t oldest_time = 0;
	int unclaimed = 0;

	for (long index = 0; index <= last; index++) {
		struct shmid_ds segment = { 0 };
		long id = sys(SYS_shmctl, index, SHM_STAT, &segment);

		if (id < 0 || segment.shm_nattch || !is_ours(&segment))
			continue;
		if (!unclaimed++ || segment.shm_ctime < oldest_time) {
			oldest = id;
			oldest_time = segment.shm_ctime;
		}
	}
	if (unclaimed >= MOST_UNCLAIMED)
		remove_segment(oldest);
}

static bool attach(struct inbox *inbox, long id)
{
	STORE(inbox->may_be_shared, true);
	return !sys_failed(sys(SYS_shmat, id, inbox->arrivals, SHM_REMAP));
}

/* Also those that were read: a signal handler may have interrupted the last one's delivery. */
static bool fill(long id, const struct arrivals *from, uint64_t cookie)
{
	struct arrivals *to = (struct arrivals *)sys(SYS_shmat, id, NULL, 0);

	if (sys_failed((long)to))
		return false;
	memcpy(to, from, offsetof(struct arrivals, bytes));
	for (unsigned int i = 0; i < from->count; i++)
		memcpy(to->bytes[i], from->bytes[i], stored_size(from, i));
	to->format = ARRIVALS_FORMAT;
	to->cookie = cookie;
	sys(SYS_shmdt, to);
	return true;
}

/* If the kernel refuses, they stay with this descriptor. */
static void make_bequest(struct inbox *inbox, uint64_t cookie)
{
	long id;

	make_room();
	id = sys(SYS_shmget, key_of(cookie), sizeof(struct arrivals),
		 IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
	if (id < 0)
		return;
	if (fill(id, inbox->arrivals, cookie) && attach(inbox, id))
		STORE(inbox->segment, (int)id + 1);
	else
		remove_segment(id);
}

void bequeath(int fd, bool by_exec)
{
	struct socket *socket = &shared->sockets[fd];
	struct inbox *inbox;
	struct loop *loop;
	bool locked;

	/* Its partner is inbox_open(): a refill sees this, or we see the inbox and wait for it. */
	if (socket->is_unshared)
		__atomic_store_n(&socket->is_unshared, false, __ATOMIC_SEQ_CST);
	inbox = __atomic_load_n(&registrations[fd].inbox, __ATOMIC_SEQ_CST);
	loop = LOAD(socket->loop);
	if (!inbox || !loop)
		return;
	locked = loop_lock(loop);
	if (inbox == registrations[fd].inbox && !inbox->segment && inbox_holds_something(inbox) &&
	    may_use_new_syscalls() && !(by_exec && (sys(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC)))
		make_bequest(inbox, cookie_of(fd));
	loop_unlock(loop, locked);
}

/* By its key, since in another IPC namespace its id would be a stranger's. */
void bequest_spent(const struct inbox *inbox)
{
	if (may_use_new_syscalls() && find(inbox->arrivals->cookie) == inbox->segment - 1)
		remove_segment(inbox->segment - 1);
}

static struct inbox *open_for_bequest(int fd)
{
	sockets_raise_limit(fd);
	return inbox_open(fd, true);
}

void inherit(int fd)
{
	uint64_t cookie = may_use_new_syscalls() ? cookie_of(fd) : 0;
	long id = cookie ? find(cookie) : -1;
	struct shmid_ds segment = { 0 };
	struct inbox *inbox;

	if (id < 0 || sys(SYS_shmctl, id, IPC_STAT, &segment) || !is_ours(&segment))
		return;
	inbox = open_for_bequest(fd);
	if (inbox && attach(inbox, id) && inbox->arrivals->format == ARRIVALS_FORMAT &&
	    inbox->arrivals->cookie == cookie)
		STORE(inbox->segment, (int)id + 1);
}

/* By the mapping and not the key: we may since have lost the right to attach it. */
void inherit_as_duplicate(int fd, int copy)
{
	const struct inbox *original = registrations[fd].inbox;
	struct inbox *inbox;

	if (!inbox_holds_something(original) || !original->segment || !may_use_new_syscalls())
		return;
	socket_closing(copy);
	inbox = open_for_bequest(copy);
	if (!inbox)
		return;
	STORE(inbox->may_be_shared, true);
	if (!sys_failed(sys(SYS_mremap, original->arrivals, 0, sizeof(struct arrivals),
			    MREMAP_MAYMOVE | MREMAP_FIXED, inbox->arrivals)))
		STORE(inbox->segment, original->segment);
}

/* By the syscalls of the dynamic loader, which any inherited seccomp filter has let through. */
static bool is_any_bequest(void)
{
	FILE *segments = fopen("/proc/sysvipc/shm", "re");
	bool found = false;
	char line[256];

	if (!segments)
		return false;
	while (!found && fgets(line, sizeof(line), segments))
		found = has_prefix((key_t)strtol(line, NULL, 10));
	fclose(segments);
	return found;
}

void inherit_after_exec(void)
{
	DIR *descriptors =
		is_any_bequest() && may_use_new_syscalls() ? opendir("/proc/self/fd") : NULL;

	if (!descriptors)
		return;
	for (const struct dirent *each; (each = readdir(descriptors));)
		if (each->d_name[0] != '.')
			socket_arrived((unsigned int)strtoul(each->d_name, NULL, 10));
	closedir(descriptors);
}

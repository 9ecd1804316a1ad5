// SPDX-License-Identifier: MIT
/*
 * A hook shares the program's table of descriptors, since it must be able to use the program's, and
 * to give it one. So we watch its libc, and keep the program away from those that it has opened.
 *
 * A new one moves to a high number at once, unless it may be meant as the result of the program's
 * call. If it turns out not to be, or the program later needs its number, the file moves then, and
 * the hook's calls follow it.
 */
#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime.h"

#define MOST_OWNED 64
/* Below FD_SETSIZE, so that the hook can use select(). */
#define USUAL_LIMIT 1024
#define NOWHERE (-1)

static struct owned {
	int name;    /* by which the hook knows it */
	int place;   /* where it is */
	bool is_new; /* in the present call, and perhaps for the program */
	/* A vfork child has a table of its own, but not this memory. */
	int childs_place;
	long child;
} owned[MOST_OWNED];

int owned_count;

/* The program has closed these, so whatever has their numbers now is not for the hook's output. */
static bool is_lost[STDERR_FILENO + 1];

#ifndef SYS_open
#define SYS_open (-1)
#define SYS_pipe (-2)
#endif

static bool returns_descriptor(long number)
{
	switch (number) {
#ifdef SYS_creat
	case SYS_open:
	case SYS_creat:
	case SYS_epoll_create:
	case SYS_eventfd:
	case SYS_inotify_init:
#endif
	case SYS_openat:
	case SYS_openat2:
	case SYS_dup:
	case SYS_socket:
	case SYS_accept:
	case SYS_accept4:
	case SYS_epoll_create1:
	case SYS_eventfd2:
	case SYS_inotify_init1:
	case SYS_memfd_create:
	case SYS_timerfd_create:
	case SYS_pidfd_open:
	case SYS_perf_event_open:
	case SYS_io_uring_setup:
		return true;
	default:
		return false;
	}
}

/* Those that it has made, if it has succeeded. @single is room for a result. Returns how many. */
static int made_by(const struct bysyscall_call *call, int *single, int **made)
{
	const int number = (int)call->number, command = (int)call->args[1];

	*single = (int)call->result;
	*made = single;
	if (number == SYS_pipe || number == SYS_pipe2 || number == SYS_socketpair) {
		*made = (int *)call->args[number == SYS_socketpair ? 3 : 0];
		return 2;
	}
	return returns_descriptor(number) ||
	       (number == SYS_fcntl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC));
}

static bool makes_descriptors(const struct bysyscall_call *call)
{
	return made_by(call, &(int){ 0 }, &(int *){ NULL });
}

/* As its first argument. */
static bool takes_descriptor(long number)
{
	static const short numbers[] = { SYS_read,    SYS_write,      SYS_readv,     SYS_writev,
					 SYS_pread64, SYS_pwrite64,   SYS_close,     SYS_lseek,
					 SYS_fstat,   SYS_newfstatat, SYS_fcntl,     SYS_ioctl,
					 SYS_fsync,   SYS_fdatasync,  SYS_ftruncate, SYS_flock,
					 SYS_sendto,  SYS_sendmsg,    SYS_recvfrom,  SYS_recvmsg,
					 SYS_connect, SYS_dup,	      SYS_openat };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

bool descriptors_watch(long number)
{
	return takes_descriptor(number) ||
	       makes_descriptors(&(struct bysyscall_call){ .number = number });
}

static int place_of(const struct owned *entry)
{
	return entry->child && entry->child == sys(SYS_getpid) ? entry->childs_place : entry->place;
}

static struct owned *named(int name)
{
	for (struct owned *entry = owned; entry < owned + owned_count; entry++)
		if (entry->name == name)
			return entry;
	return NULL;
}

/* The lowest from @first on, or NULL. The program's threads ask without the lock. */
static struct owned *lowest_from(unsigned int first)
{
	struct owned *lowest = NULL;

	for (struct owned *entry = owned; entry < owned + LOAD(owned_count); entry++)
		if (!entry->is_new && place_of(entry) >= 0 &&
		    (unsigned int)place_of(entry) >= first &&
		    (!lowest || place_of(entry) < place_of(lowest)))
			lowest = entry;
	return lowest;
}

static struct owned *placed_at(int place)
{
	struct owned *entry = lowest_from(place);

	return entry && place_of(entry) == place ? entry : NULL;
}

/* No entry moves, since other threads may be searching. */
static void forget(struct owned *entry)
{
	*entry = (struct owned){ NOWHERE, NOWHERE, false, NOWHERE, 0 };
}

/* Returns the copy, or an error. */
static int copy_high(int fd)
{
	struct rlimit limit = { 0 };

	sys(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	limit.rlim_cur = limit.rlim_cur < USUAL_LIMIT ? limit.rlim_cur : USUAL_LIMIT;
	return (int)sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC,
			limit.rlim_cur - limit.rlim_cur / (USUAL_LIMIT / MOST_OWNED) - 1);
}

static void move_away(struct owned *entry)
{
	const int place = place_of(entry), high = copy_high(place);
	const int copy =
		high >= 0 ? high : (int)sys(SYS_fcntl, place, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (context_is_ours()) {
		entry->place = copy < 0 ? NOWHERE : copy;
	} else {
		entry->childs_place = copy < 0 ? NOWHERE : copy;
		entry->child = sys(SYS_getpid);
	}
	sys(SYS_close, place);
}

static int way_of_opening(const struct bysyscall_call *call)
{
	const int number = (int)call->number;

	return number == SYS_openat || number == SYS_open
		       ? (int)call->args[number == SYS_open ? 1 : 2] & (O_ACCMODE | O_APPEND)
		       : O_RDONLY;
}

/* A socket, or a file that is only written, is a log unless the program is asking for the like. */
static bool may_be_result(const struct bysyscall_call *hooks, const struct bysyscall_call *programs)
{
	if ((int)hooks->number == SYS_socket)
		return (int)programs->number == SYS_socket;
	return makes_descriptors(programs) && ((way_of_opening(hooks) & O_ACCMODE) != O_WRONLY ||
					       way_of_opening(hooks) == way_of_opening(programs));
}

/* Returns the number to give the hook. One that a vfork child opens is not in its parent's table.
 */
static int adopt(int fd, const struct bysyscall_call *call)
{
	const bool is_new = context_frame && may_be_result(call, &context_frame->call);
	const bool has_chosen_number =
		(int)call->number == SYS_fcntl && call->args[2] > STDERR_FILENO + 1;
	struct owned *entry = named(NOWHERE) ?: owned + owned_count;
	int high;

	if (entry == owned + MOST_OWNED || LOAD(is_sandboxed) || !context_is_ours())
		return fd;
	/* The hook may still know an older one by this number. */
	high = (is_new || has_chosen_number) && !named(fd) ? NOWHERE : copy_high(fd);
	if (high >= 0)
		sys(SYS_close, fd);
	else if (!is_new)
		sys(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
	fd = high < 0 ? fd : high;
	*entry = (struct owned){ fd, fd, is_new, NOWHERE, 0 };
	STORE(owned_count, owned_count + (entry == owned + owned_count));
	return fd;
}

/* Unless the program's call is about that number. */
static bool is_lost_output(long number, int fd)
{
	const struct frame *asked = context_frame;

	return (number == SYS_write || number == SYS_writev) && fd > STDIN_FILENO &&
	       fd <= STDERR_FILENO && LOAD(is_lost[fd]) &&
	       !(asked && takes_descriptor((int)asked->number) && (int)asked->args[0] == fd);
}

void dispatch_hooks_call(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	const int fd = takes_descriptor((int)call->number) ? (int)call->args[0] : NOWHERE;
	struct owned *entry = fd < 0 ? NULL : named(fd);
	int single, *made, count;

	frame->resume = frame->site;
	if (!descriptors_watch((int)call->number))
		return;
	if (entry)
		call->args[0] = place_of(entry);
	else if (is_lost_output((int)call->number, fd))
		call->args[0] = NOWHERE;
	call->result = make_call(call);
	if (entry && (int)call->number == SYS_close && (LOAD(is_sandboxed) || context_is_ours()))
		forget(entry);
	count = call->result < 0 ? 0 : made_by(call, &single, &made);
	for (int i = 0; i < count; i++)
		made[i] = adopt(made[i], call);
	frame_set_result(frame, count == 1 ? single : call->result);
	frame->resume = frame->site + SYSCALL_SIZE;
}

void descriptors_settle(struct frame *frame, bool has_result)
{
	int single, *made;
	const int count = made_by(&frame->call, &single, &made);

	for (int i = 0; has_result && frame->call.result >= 0 && i < count; i++) {
		struct owned *entry = named(made[i]);

		if (entry && entry->place == entry->name)
			forget(entry);
	}
	for (struct owned *entry = owned; entry < owned + owned_count; entry++) {
		if (entry->is_new)
			move_away(entry);
		entry->is_new = false;
	}
}

static void note_standard(unsigned int first, unsigned int last, bool is_closed)
{
	for (unsigned int fd = first; fd <= last && fd <= STDERR_FILENO; fd++)
		if (LOAD(is_lost[fd]) != is_closed && !LOAD(is_sandboxed) && context_is_ours())
			STORE(is_lost[fd], is_closed);
}

/* Each gap between the hook's takes a call. */
static enum action close_around(struct bysyscall_call *call)
{
	unsigned int first = call->args[0];
	const unsigned int last = call->args[1];
	const struct owned *entry;

	if (first > last || (call->args[2] & CLOSE_RANGE_CLOEXEC))
		return ACTION_PASS;
	note_standard(first, last, true);
	entry = lowest_from(first);
	if (!entry || (unsigned int)place_of(entry) > last)
		return ACTION_PASS;
	for (call->result = 0; !call->result && first <= last; entry = lowest_from(first)) {
		const unsigned int stop = entry && (unsigned int)place_of(entry) <= last
						  ? (unsigned int)place_of(entry) - 1
						  : last;

		if (stop + 1 != first)
			call->result = sys(SYS_close_range, first, stop, call->args[2]);
		if (stop == last)
			break;
		first = stop + 2;
	}
	return ACTION_ANSWER;
}

static void make_way(struct frame *frame)
{
	struct owned *entry = placed_at((int)frame->call.args[1]);

	/* A filter might not allow the move. */
	if (entry && LOAD(is_sandboxed))
		entry->place = NOWHERE;
	else if (entry)
		move_away(entry);
}

/* A close succeeds, since a program that has found the descriptor in /proc may insist on that. */
enum action descriptors_guard(struct frame *frame)
{
	struct bysyscall_call *call = &frame->call;
	const int fd = (int)call->args[(int)call->number == SYS_close ? 0 : 1];

	if ((int)call->number == SYS_close_range)
		return close_around(call);
	if (fd < 0)
		return ACTION_PASS;
	note_standard(fd, fd, (int)call->number == SYS_close);
	if (!placed_at(fd))
		return ACTION_PASS;
	if ((int)call->number != SYS_close) {
		context_run(&runtime_context, make_way, frame);
		return ACTION_PASS;
	}
	call->result = 0;
	return ACTION_ANSWER;
}

// SPDX-License-Identifier: MIT
/* Datagrams that were read ahead follow their socket, and each is read once. */
#include <netinet/ip.h>
#include <spawn.h>
#include <sys/shm.h>
#include <sys/time.h>

#include "loop.h"

#define EXPERIMENTAL_PROTOCOL 253
#define MOST_UNCLAIMED 64
#define MOST_READ_AHEAD 16

/* Of the marks: those from AHEAD to BEHIND are in the inbox, and the kernel has the rest. */
enum {
	AHEAD = 4,
	BEHIND = 35,
	END = 50
};

/* They keep their numbers over an exec. */
enum {
	PEER = 100,
	HANDED,
	PROGRESS
};

static int server, channel[2];

/* The bequests of a test are its own, and go when it does. */
static void isolate(void)
{
	CHECK_OK(unshare(CLONE_NEWIPC));
}

/* Those that would outlast their last user. */
static int count_segments(void)
{
	struct shmid_ds segment;
	int count = 0;

	for (int index = shmctl(0, SHM_INFO, &segment); index >= 0; index--)
		count += shmctl(index, SHM_STAT, &segment) >= 0 &&
			 !(segment.shm_perm.mode & SHM_DEST);
	return count;
}

static bool is_raw(int fd)
{
	int type = 0;

	CHECK_OK(sys(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }));
	return type == SOCK_RAW;
}

/* A datagram is its mark, repeated one time more than it says. */
static int read_mark(int fd)
{
	char bytes[200], control[64] __attribute__((aligned(8)));
	struct sockaddr_in name, peer = { 0 };
	struct msghdr message = { &name, sizeof(name), &(struct iovec){ bytes, sizeof(bytes) },
				  1,	 control,      sizeof(control),
				  0 };
	long size = recvmsg(fd, &message, MSG_DONTWAIT),
	     header = is_raw(fd) ? sizeof(struct ip) : 0;

	if (size < 0 && errno == EAGAIN)
		return -1;
	CHECK(size > header && bytes[header] == size - header - 1 &&
	      bytes[size - 1] == bytes[header]);
	CHECK_OK(getsockname(PEER, &peer, &(socklen_t){ sizeof(peer) }));
	CHECK(name.sin_addr.s_addr == htonl(INADDR_LOOPBACK) &&
	      (header || name.sin_port == peer.sin_port));
	CHECK(message.msg_controllen && ((struct cmsghdr *)control)->cmsg_type == IP_PKTINFO);
	return bytes[header];
}

static void expect_marks(int fd, int first, int end)
{
	for (int mark = first; mark < end; mark++)
		CHECK_EQ(read_mark(fd), mark);
}

static void expect_the_rest(int fd)
{
	expect_marks(fd, AHEAD, END);
	CHECK_EQ(read_mark(fd), -1);
}

static void open_peer(void)
{
	struct sockaddr_in name;

	CHECK_EQ(dup2(bound_socket(SOCK_DGRAM, &name), PEER), PEER);
}

static void send_marks(int first, int end)
{
	struct sockaddr_in name = { 0 };
	char bytes[END];

	CHECK_OK(getsockname(server, &name, &(socklen_t){ sizeof(name) }));
	for (int mark = first; mark < end; mark++)
		deliver(is_raw(server) ? server : PEER, server, &name,
			memset(bytes, mark, mark + 1), mark + 1);
}

static void open_server(int type)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	server = socket(AF_INET, type, type == SOCK_RAW ? EXPERIMENTAL_PROTOCOL : 0);
	CHECK_OK(bind(server, &name, sizeof(name)));
	CHECK_OK(setsockopt(server, IPPROTO_IP, IP_PKTINFO, &(int){ 1 }, sizeof(int)));
}

/* With an @end of BEHIND, the kernel has nothing left to report. */
static void read_ahead(int type, int end)
{
	open_server(type);
	send_marks(0, BEHIND);
	expect_marks(server, 0, AHEAD);
	CHECK(!becomes_readable(server, 0));
	send_marks(BEHIND, end);
}

static void read_two(void)
{
	expect_marks(server, AHEAD, AHEAD + 2);
}

TEST(parent_and_child_go_on_where_the_other_stopped, IO("udp"))
{
	isolate();
	open_peer();
	for (int type = SOCK_DGRAM; type <= SOCK_RAW; type++) {
		read_ahead(type, END);
		finish(start_fork(read_two));
		expect_marks(server, AHEAD + 2, END);
		CHECK_EQ(count_segments(), 0);
		close(server);
	}
}

static void wait_in_a_new_epoll(void)
{
	struct waiter waiter = { .style = ONE_SHOT };

	waiter_want(&waiter, 0, server, POLLIN);
	waiter_wait(&waiter);
	read_two();
}

TEST(a_second_epoll_reports_them_and_so_does_the_first, IO("udp"))
{
	struct waiter first = { .style = LEVEL };

	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM, BEHIND);
	waiter_want(&first, 0, server, POLLIN);
	finish(start_fork(wait_in_a_new_epoll));
	waiter_want(&(struct waiter){ .style = LEVEL }, 0, server, POLLIN);
	waiter_wait(&first);
	expect_marks(server, AHEAD + 2, BEHIND);
}

static unsigned int *times_read;
static struct event go;

static void read_all(void)
{
	event_wait(&go);
	for (int mark; (mark = read_mark(server)) >= 0;)
		__atomic_add_fetch(&times_read[mark], 1, __ATOMIC_RELAXED);
}

TEST(children_that_race_read_each_datagram_once, IO("udp"))
{
	isolate();
	open_peer();
	event_init(&go);
	times_read = mmap(NULL, END * sizeof(*times_read), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (unsigned int round = 1; round <= 50; round++) {
		pid_t children[3];

		read_ahead(SOCK_DGRAM, END);
		for (size_t i = 0; i < ARRAY_SIZE(children); i++)
			children[i] = start_fork(read_all);
		close(server);
		for (size_t i = 0; i < ARRAY_SIZE(children); i++)
			event_post(&go);
		for (size_t i = 0; i < ARRAY_SIZE(children); i++)
			finish(children[i]);
		for (int mark = AHEAD; mark < END; mark++)
			CHECK_EQ(times_read[mark], round);
	}
	CHECK_EQ(count_segments(), 0);
}

/* Only a plain exec makes this bequest: nothing has duplicated the socket. */
static void exec_with_socket(int type, int end)
{
	read_ahead(type, end);
	CHECK_EQ(sys(SYS_dup3, server, HANDED, 0), HANDED);
	exec_next_stage();
}

TEST(the_next_image_finds_them_readable_in_every_style, IO("udp"))
{
	struct waiter waiter = { .style = exec_stage() % STYLES };

	if (!exec_stage()) {
		isolate();
		open_peer();
	}
	for (int mark = AHEAD; exec_stage() && mark < BEHIND; mark++) {
		waiter_want(&waiter, 0, HANDED, POLLIN);
		if (mark == AHEAD || waiter.style != EDGE)
			waiter_wait(&waiter);
		CHECK_EQ(read_mark(HANDED), mark);
	}
	CHECK_EQ(count_segments(), 0);
	if (exec_stage() < 2 * STYLES)
		exec_with_socket(exec_stage() % 2 ? SOCK_RAW : SOCK_DGRAM, BEHIND);
}

TEST(they_outlast_images_that_do_not_read_them, IO("udp") " env BYSYSCALL_SECCOMP=allow")
{
	if (!exec_stage()) {
		isolate();
		open_peer();
		forbid(SYS_acct, SECCOMP_RET_KILL_PROCESS);
		exec_with_socket(SOCK_DGRAM, END);
	}
	if (exec_stage() < 3)
		exec_next_stage();
	expect_the_rest(HANDED);
}

TEST(a_spawned_program_takes_its_turn, IO("udp"))
{
	char *command[] = { "sh", "-c", "test $(dd bs=99 count=1 status=none | wc -c) = 5", NULL };
	posix_spawn_file_actions_t actions;
	pid_t child;

	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM | SOCK_CLOEXEC, END);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, server, STDIN_FILENO);
	CHECK_EQ(posix_spawnp(&child, "sh", &actions, NULL, command, environ), 0);
	finish(child);
	expect_marks(server, AHEAD + 1, END);
}

/* A control message with one descriptor. */
struct parcel {
	size_t length;
	int level, type, fd;
};

static struct msghdr message_with(struct parcel *parcel)
{
	return (struct msghdr){ .msg_control = parcel, .msg_controllen = sizeof(*parcel) };
}

static int passed_type;

static void pass_and_close(void)
{
	struct parcel parcel = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, server };
	struct msghdr message = message_with(&parcel);

	CHECK_OK(sendmsg(channel[0], &message, 0));
	close(server);
}

static int receive_passed(void)
{
	struct parcel parcel;
	struct msghdr message = message_with(&parcel);

	CHECK_OK(recvmsg(channel[1], &message, 0));
	return parcel.fd;
}

static void pass_and_leave(void)
{
	read_ahead(passed_type, END);
	pass_and_close();
}

TEST(they_follow_a_passed_descriptor_whose_sender_has_gone, IO("udp"))
{
	isolate();
	open_peer();
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	for (int type = SOCK_DGRAM; type <= SOCK_RAW; type++) {
		struct parcel parcel;
		struct mmsghdr message = { message_with(&parcel), 0 };
		int descriptors = count_descriptors();

		passed_type = type;
		finish(start_fork(pass_and_leave));
		CHECK_OK(type == SOCK_RAW ? recvmmsg(channel[1], &message, 1, 0, NULL)
					  : recvmsg(channel[1], &message.msg_hdr, 0));
		expect_the_rest(parcel.fd);
		CHECK_EQ(count_descriptors(), descriptors + 1);
		CHECK_EQ(count_segments(), 0);
	}
}

static int marks_read, marks_sent;

static void read_next(void)
{
	CHECK_EQ(read_mark(server), marks_read < marks_sent ? marks_read : -1);
}

static void take_a_random_step(unsigned int *seed)
{
	int step = rand_r(seed) % 40, old = server, more = rand_r(seed) % (END + 1 - marks_sent);

	if (step == 0) {
		server = dup(old);
		close(old);
	} else if (step == 1) {
		pass_and_close();
		server = receive_passed();
	} else if (step < 8) {
		send_marks(marks_sent, marks_sent + more);
		marks_sent += more;
	} else {
		if (step == 8)
			finish(start_fork(read_next));
		else if (step == 9)
			finish(start_vfork(read_next));
		else if (step == 10)
			finish_thread(start_thread(read_next));
		else
			read_next();
		marks_read += marks_read < marks_sent;
	}
	CHECK_EQ(poll(&(struct pollfd){ server, POLLIN, 0 }, 1, 0), marks_read < marks_sent);
}

TEST(a_random_walk_reads_each_datagram_once_and_in_order, IO("udp"))
{
	unsigned int seed = test_seed();

	isolate();
	open_peer();
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	for (int walk = 0; walk < (getenv("IN_GUEST") ? 20 : 200); walk++) {
		read_ahead(walk % 2 ? SOCK_RAW : SOCK_DGRAM, BEHIND);
		for (marks_read = AHEAD, marks_sent = BEHIND; marks_read < END;)
			take_a_random_step(&seed);
		close(server);
	}
	CHECK_EQ(count_segments(), 0);
}

TEST(a_duplicate_shares_them_and_outlives_the_original, IO("udp"))
{
	struct waiter waiter = { .style = LEVEL };
	int copy;

	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM, BEHIND);
	copy = fcntl(server, F_DUPFD, 0);
	waiter_want(&waiter, 0, copy, POLLIN);
	waiter_wait(&waiter);
	CHECK_EQ(read_mark(copy), AHEAD);
	CHECK_EQ(read_mark(server), AHEAD + 1);
	close(server);
	expect_marks(copy, AHEAD + 2, BEHIND);
}

TEST(a_duplicate_gets_them_among_many_sockets_and_as_another_user, IO("udp"))
{
	int copy;

	isolate();
	open_peer();
	for (int i = 0; i < MOST_READ_AHEAD; i++)
		read_ahead(SOCK_DGRAM, END);
	close(dup(server));
	become_user(NOBODY);
	copy = dup(server);
	close(server);
	expect_the_rest(copy);
}

static bool is_done;

static void open_and_close(void)
{
	while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) {
		open_server(SOCK_DGRAM);
		send_marks(0, BEHIND);
		expect_marks(server, 0, AHEAD);
		close(server);
	}
}

static void duplicate_and_close(void)
{
	while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED))
		close(dup(server));
}

static void close_all(void)
{
	closefrom(STDERR_FILENO + 1);
}

static void fork_beside(task_body *body, int forks)
{
	pthread_t thread;

	is_done = false;
	thread = start_thread(body);
	while (forks--)
		finish(start_fork(close_all));
	__atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
	finish_thread(thread);
}

TEST(a_fork_may_race_with_another_threads_close, IO("udp"))
{
	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM, END);
	fork_beside(duplicate_and_close, 200);
	expect_the_rest(server);
	fork_beside(open_and_close, getenv("IN_GUEST") ? 200 : 2000);
}

static volatile sig_atomic_t next_mark;

/* One datagram may be on its way to the program, as it may be from the kernel. */
static void exec_in_handler(int signal)
{
	(void)signal;
	CHECK_EQ(sys(SYS_pwrite64, PROGRESS, &(int){ next_mark }, sizeof(int), 0), sizeof(int));
	exec_next_stage();
}

TEST(a_handler_may_exec_in_the_midst_of_reading_ahead, IO("udp"))
{
	struct sigaction action = { .sa_handler = exec_in_handler, .sa_flags = SA_NODEFER };
	int expected, mark;
	char byte;

	if (!exec_stage()) {
		isolate();
		open_peer();
		CHECK_EQ(dup2(memfd_create("progress", 0), PROGRESS), PROGRESS);
	} else {
		CHECK_EQ(pread(PROGRESS, &expected, sizeof(expected), 0), sizeof(expected));
		mark = read_mark(HANDED);
		CHECK(mark < 0 ? expected >= END - 1 : mark == expected || mark == expected + 1);
	}
	if (exec_stage() == 60)
		return;
	/* Plain reads would pass too, so show that this image does read ahead. */
	read_ahead(SOCK_DGRAM, BEHIND);
	close(server);
	open_server(SOCK_DGRAM);
	CHECK_EQ(sys(SYS_dup3, server, HANDED, 0), HANDED);
	send_marks(0, END);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + 3 * exec_stage() },
		  NULL);
	while (recv(server, &byte, 1, MSG_DONTWAIT) == 1)
		next_mark++;
	pause();
}

TEST(the_last_read_removes_no_segment_of_another_namespace, IO("udp"))
{
	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM, END);
	close(dup(server));
	isolate();
	CHECK_EQ(shmget(IPC_PRIVATE, 1, 0600), 0);
	expect_the_rest(server);
	CHECK_EQ(count_segments(), 1);
}

static void read_some_and_leave(void)
{
	expect_marks(server, 0, 10);
	close(server);
}

TEST(a_worker_that_leaves_takes_nothing_with_it, IO("udp"))
{
	isolate();
	open_peer();
	read_ahead(SOCK_DGRAM, END);
	expect_the_rest(server);
	send_marks(0, END);
	finish(start_fork(read_some_and_leave));
	CHECK_EQ(sys(SYS_recvfrom, server, NULL, 0, MSG_DONTWAIT | MSG_TRUNC), 11);
}

static void read_ahead_and_exit(void)
{
	read_ahead(SOCK_DGRAM, END);
	exit(EXIT_SUCCESS);
}

TEST(a_socket_that_ends_with_the_image_leaves_no_memory, IO("udp"))
{
	if (!exec_stage()) {
		isolate();
		open_peer();
		finish(start_fork(read_ahead_and_exit));
		read_ahead(SOCK_DGRAM | SOCK_CLOEXEC, END);
		exec_next_stage();
	}
	CHECK_EQ(count_segments(), 0);
}

TEST(unclaimed_bequests_are_bounded_and_the_newest_is_kept, IO("udp"))
{
	if (!exec_stage()) {
		isolate();
		open_peer();
		for (int i = 0; i < 2 * MOST_UNCLAIMED; i++) {
			read_ahead(SOCK_DGRAM, END);
			close(dup(server));
			close(server);
		}
		exec_with_socket(SOCK_DGRAM, END);
	}
	CHECK_EQ(count_segments(), MOST_UNCLAIMED);
	expect_the_rest(HANDED);
}

static void pass_as_nobody(void)
{
	become_user(NOBODY);
	pass_and_leave();
}

static void expect_only_the_kernels(void)
{
	expect_marks(receive_passed(), BEHIND, END);
	CHECK_EQ(count_segments(), 1);
}

TEST(another_users_bequest_is_not_believed, IO("udp"))
{
	isolate();
	open_peer();
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	passed_type = SOCK_DGRAM;
	finish(start_fork(pass_as_nobody));
	expect_only_the_kernels();
}

TEST(a_bequest_of_another_format_or_socket_is_not_believed, IO("udp"))
{
	open_peer();
	CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	passed_type = SOCK_DGRAM;
	for (int word = 0; word < 2; word++) {
		isolate();
		finish(start_fork(pass_and_leave));
		((uint64_t *)shmat(shmctl(0, SHM_STAT, &(struct shmid_ds){ 0 }), NULL, 0))[word]++;
		expect_only_the_kernels();
	}
}

static void filter_and_share(void)
{
	int bequeathed;

	read_ahead(SOCK_DGRAM, END);
	bequeathed = dup(server);
	read_ahead(SOCK_DGRAM, END);
	forbid(SYS_shmctl, SECCOMP_RET_KILL_PROCESS);
	close(dup(server));
	expect_the_rest(server);
	expect_the_rest(bequeathed);
	forbid(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
	close(bequeathed);
}

static void filter_and_exec(void)
{
	forbid(SYS_prctl, SECCOMP_RET_KILL_PROCESS);
	execlp("true", "true", NULL);
	abort();
}

TEST(no_filter_kills_for_a_bequest, IO("udp"))
{
	isolate();
	open_peer();
	finish(start_fork(filter_and_exec));
	finish(start_fork(filter_and_share));
}

// SPDX-License-Identifier: MIT
/* What is held back goes out, once, whatever the program does next. */
#include <setjmp.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "busy.h"

TEST(a_busy_turn_takes_no_syscall_and_no_descriptor, IO("batch"))
{
	int before = count_descriptors();

	become_user(NOBODY);
	start_queued();
	poll(NULL, 0, 0);
	expect_answers();
	CHECK_EQ(count_descriptors(), before + 2 * CONNECTIONS + 1);
}

TEST(a_thread_that_blocks_unseen_is_flushed_for, IO("batch"))
{
	start_queued();
	expect_answers();
	CHECK(gets_queued(TURNS));
}

static bool has_flusher(void)
{
	struct stat threads;

	CHECK_OK(stat("/proc/self/task", &threads));
	return threads.st_nlink > 3;
}

static void serve_long_responses(void)
{
	static char response[20000];

	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
	waiter_wait(&waiter);
	for (int i = 0; i < CONNECTIONS; i++) {
		CHECK(read(fds[i], response, 1) == 1 &&
		      write(fds[i], response, sizeof(response)) == sizeof(response));
		CHECK_EQ(sys(SYS_recvfrom, peers[i], response, sizeof(response), MSG_WAITALL),
			 sizeof(response));
	}
}

TEST(a_loop_that_turns_to_long_responses_loses_its_flusher, IO("batch"))
{
	time_t deadline = time(NULL) + STALL_MILLISECONDS / 1000;

	start_queued();
	CHECK(has_flusher());
	expect_answers();
	while (has_flusher()) {
		CHECK(time(NULL) < deadline);
		serve_long_responses();
	}
	CHECK(gets_queued(TURNS));
}

TEST(sleeping_flushes_at_once, IO("batch"))
{
	struct spy_cell *cell;
	int flushes = 0;

	connect_all();
	for (int i = 0; i < 10; i++) {
		CHECK(gets_queued(TURNS));
		cell = spy_begin();
		usleep(1);
		spy_end(cell);
		flushes += (int)spy_count(cell, SYS_io_uring_enter);
		expect_answers();
	}
	CHECK(flushes);
}

TEST(close_shutdown_and_dup_keep_the_order, IO("batch"))
{
	start_queued();
	close(fds[0]);
	expect_at_peer(0, "a");
	expect_at_peer(0, "");
	shutdown(fds[1], SHUT_WR);
	expect_at_peer(1, "a");
	expect_at_peer(1, "");
	CHECK(write(fds[2], "b", 1) == 1 && sys(SYS_write, dup(fds[2]), "c", 1) == 1 &&
	      write(fds[2], "d", 1) == 1);
	expect_at_peer(2, "abcd");
	CHECK(write(fds[3], "b", 1) == 1 && dup2(fds[4], fds[3]) == fds[3]);
	expect_at_peer(3, "ab");
	CHECK(write(fds[5], "b", 1) == 1 && !syscall(SYS_close, fds[5]));
	expect_at_peer(5, "ab");
}

TEST(a_passed_descriptor_has_nothing_queued_or_read_twice, IO("batch"))
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	int *passed = (int *)CMSG_DATA(&control.header);
	char byte = 0;
	struct msghdr message = { NULL, 0,	  &(struct iovec){ &byte, 1 },
				  1,	&control, sizeof(control),
				  0 };
	int channel[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, channel);
	start_queued();
	*passed = fds[0];
	CHECK(sendmsg(channel[0], &message, 0) == 1 &&
	      sys(SYS_recvmsg, channel[1], &message, 0) == 1);
	CHECK(sys(SYS_read, *passed, &byte, 1) == -EAGAIN && sys(SYS_write, *passed, "b", 1) == 1);
	expect_at_peer(0, "ab");
}

static void write_b(void)
{
	CHECK_EQ(write(fds[0], "b", 1), 1);
}

static void just_wait(void)
{
	poll(NULL, 0, 0);
}

TEST(children_and_threads_send_nothing_twice_or_out_of_order, IO("batch"))
{
	start_queued();
	finish(start_inline_fork(just_wait, 0));
	expect_answers();
	CHECK(gets_queued(TURNS));
	finish_thread(start_thread(write_b));
	finish(start_vfork(write_b));
	finish(start_fork(write_b));
	shutdown(fds[0], SHUT_WR);
	expect_at_peer(0, "abbb");
	expect_at_peer(0, "");
}

static int way_out;

static void leave_in_a_handler(int signal)
{
	(void)signal;
	_exit(0);
}

/* The peers live on in a process that shares the descriptor table. */
static void queue_and_leave(void)
{
	start_queued();
	CHECK_EQ(sys(SYS_write, way_out >> 8, peers, sizeof(peers)), sizeof(peers));
	signal(SIGUSR1, leave_in_a_handler);
	switch (way_out & 0xff) {
	case 0:
		exit(0);
	case 1:
		execlp("true", "true", NULL);
		break;
	case 2:
		sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid), SIGUSR1);
		break;
	default:
		syscall(SYS_exit_group, 0);
	}
}

TEST(exit_and_exec_lose_nothing, IO("batch"))
{
	int channel[2];

	CHECK_OK(pipe(channel));
	for (int way = 0; way < 4; way++) {
		way_out = channel[1] << 8 | way;
		finish(start_inline_fork(queue_and_leave, CLONE_FILES));
		CHECK_EQ(read(channel[0], peers, sizeof(peers)), sizeof(peers));
		for (int i = 0; i < CONNECTIONS; i++)
			CHECK(becomes_readable(peers[i], 5000));
		expect_answers();
	}
}

TEST(a_late_error_comes_with_the_next_call, IO("batch"))
{
	char byte;

	signal(SIGPIPE, SIG_IGN);
	start_queued();
	sys(SYS_setsockopt, peers[0], SOL_SOCKET, SO_LINGER, (&(struct linger){ 1, 0 }),
	    sizeof(struct linger));
	sys(SYS_close, peers[0]);
	poll(NULL, 0, 0);
	CHECK(becomes_readable(fds[0], STALL_MILLISECONDS));
	CHECK(read(fds[0], &byte, 1) == -1 && errno == ECONNRESET);
	CHECK(write(fds[0], "b", 1) == -1 && errno == EPIPE);
}

/* The first peer sends a byte, and perhaps its end. Returns the second read's result, or -errno. */
static long read_twice(bool ends, bool *is_bypassed)
{
	struct spy_cell *cell;
	char bytes[8];
	long result;

	CHECK(gets_queued(TURNS));
	poll(NULL, 0, 0);
	expect_answers();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
	if (ends)
		CHECK(!sys(SYS_shutdown, peers[0], SHUT_WR) &&
		      sys(SYS_ppoll, (&(struct pollfd){ fds[0], POLLRDHUP, 0 }), 1, NULL) == 1);
	waiter_wait(&waiter);
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK_EQ(read(fds[i], bytes, sizeof(bytes)), 1);
	for (int i = 1; i < CONNECTIONS; i++)
		CHECK(read(fds[i], bytes, sizeof(bytes)) == -1 && errno == EAGAIN);
	result = read(fds[0], bytes, sizeof(bytes)) < 0 ? -errno : 0;
	*is_bypassed = spy_end(cell) == 1 && spy_count(cell, SYS_ppoll) == 1;
	return result;
}

TEST(reading_until_eagain_takes_one_syscall_for_all_sockets, IO("batch"))
{
	bool is_bypassed = false;

	connect_all();
	for (int turn = 0; !is_bypassed; turn++)
		CHECK(turn < 100 && read_twice(false, &is_bypassed) == -EAGAIN);
}

TEST(an_end_that_makes_no_edge_is_not_hidden, IO("batch"))
{
	bool is_bypassed;

	waiter.style = EDGE;
	connect_all();
	CHECK_EQ(read_twice(true, &is_bypassed), 0);
}

TEST(a_write_after_a_long_one_is_not_queued, IO("batch"))
{
	static char block[20000];
	struct spy_cell *cell;

	start_queued();
	CHECK_OK(write(fds[0], block, sizeof(block)));
	cell = spy_begin();
	CHECK_OK(write(fds[0], "h", 1));
	spy_end(cell);
	CHECK_EQ(spy_count(cell, SYS_write), 1);
}

TEST(a_peer_that_does_not_read_brings_eagain, IO("batch"))
{
	static char block[1000];
	long accepted = 0, got;

	start_queued();
	while ((got = write(fds[0], block, sizeof(block))) > 0)
		CHECK_THAT(accepted += got, <, 100 << 20);
	CHECK_EQ(errno, EAGAIN);
	close(fds[0]);
	while ((got = sys(SYS_read, peers[0], block, sizeof(block))) > 0)
		accepted -= got;
	CHECK_EQ(accepted, -1);
}

TEST(where_io_uring_is_denied_calls_are_plain, .start = STOPPED,
     .prefix = "BYSYSCALL_SECCOMP=allow LD_PRELOAD= bysyscall run --io batch --")
{
	forbid(SYS_io_uring_setup, SECCOMP_RET_ERRNO | EPERM);
	connect_all();
	CHECK(!gets_queued(300));
}

TEST(a_filter_installed_later_loses_nothing_and_kills_nobody, IO("batch"))
{
	start_queued();
	forbid(SYS_io_uring_enter, SECCOMP_RET_KILL_PROCESS);
	expect_answers();
	CHECK(!gets_queued(300));
}

TEST(writes_by_other_routes_keep_the_order, IO("batch"))
{
	struct mmsghdr message = { .msg_hdr = { .msg_iov = &(struct iovec){ "b", 1 },
						.msg_iovlen = 1 } };

	start_queued();
	CHECK_EQ(dprintf(fds[0], "%.1f", 2.5), 3);
	expect_at_peer(0, "a2.5");
	CHECK(write(fds[1], "b", 1) == 1 && syscall(SYS_write, fds[1], "c", 1) == 1);
	expect_at_peer(1, "abc");
	CHECK(write(fds[2], "a", 1) == 1 && sendmmsg(fds[2], &message, 1, 0) == 1);
	expect_at_peer(2, "aab");
	CHECK(write(fds[3], "b", 1) == 1 && syscall(SYS_dup3, fds[4], fds[3], 0) == fds[3]);
	expect_at_peer(3, "ab");
}

TEST(a_socket_filled_by_number_is_not_believed_to_have_room, IO("batch"))
{
	static char block[1 << 16];

	start_queued();
	while (syscall(SYS_write, fds[0], block, sizeof(block)) > 0)
		continue;
	for (int i = 0; i < 100; i++) {
		struct spy_cell *cell = spy_begin();

		CHECK(write(fds[0], "b", 1) == 1 || errno == EAGAIN);
		CHECK(spy_end(cell));
	}
}

static void replace_first(void)
{
	dup2(STDERR_FILENO, fds[0]);
	CHECK_EQ(write(fds[1], "b", 1), 1);
}

TEST(a_child_in_our_memory_leaves_our_sockets_alone, IO("batch"))
{
	start_queued();
	finish(start_clone(replace_first, CLONE_VM | CLONE_VFORK));
	write_b();
	expect_at_peer(0, "ab");
	expect_at_peer(1, "ab");
}

static volatile sig_atomic_t signals;

static void write_in_a_handler(int signal)
{
	(void)signal;
	signals += write(fds[0], "s", 1) == 1;
}

/* The long write is never queued, so it would overtake a handler's that had been forgotten. */
TEST(a_signal_handlers_write_is_not_overtaken, IO("batch"))
{
	static char block[20000], got[sizeof(block) + 2];

	connect_all();
	signal(SIGALRM, write_in_a_handler);
	for (int round = 0; round < 200; round++) {
		CHECK(gets_queued(TURNS));
		signals = 0;
		sys(SYS_setitimer, ITIMER_REAL,
		    &(struct itimerval){ .it_value.tv_usec = 1 + round % 40 }, NULL);
		poll(NULL, 0, 0);
		while (!signals)
			continue;
		CHECK_EQ(write(fds[0], block, sizeof(block)), sizeof(block));
		CHECK_EQ(sys(SYS_recvfrom, peers[0], got, sizeof(got), MSG_WAITALL), sizeof(got));
		CHECK(got[0] == 'a' && got[1] == 's');
		for (int i = 1; i < CONNECTIONS; i++)
			expect_at_peer(i, "a");
	}
}

static void exit_by_number(void)
{
	start_queued();
	syscall(SYS_exit, 7);
}

TEST(the_only_threads_exit_status_is_the_processes, IO("batch"))
{
	int status;

	CHECK_OK(waitpid(start_fork(exit_by_number), &status, 0));
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

static sigjmp_buf way_back;

static void jump_back(int signal)
{
	siglongjmp(way_back, signal);
}

static void close_first(void)
{
	close(fds[0]);
}

TEST(a_jump_out_of_a_write_leaves_no_lock_held, IO("batch"))
{
	char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	signal(SIGSEGV, jump_back);
	start_queued();
	if (!sigsetjmp(way_back, 1))
		CHECK(write(fds[0], unreadable, 1) == -1 && errno == EFAULT);
	write_b();
	finish_thread(start_thread(close_first));
	expect_at_peer(0, "ab");
	expect_at_peer(0, "");
}

TEST(arguments_that_the_kernel_never_reads_are_not_read, IO("read,batch,udp"))
{
	const size_t page = getpagesize();
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	fd_set *last = (fd_set *)(pages + page) - 1;

	CHECK_OK(mprotect(pages + page, page, PROT_NONE));
	start_queued();
	CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, pages + page, NULL, 8) == -1 &&
	      errno == EFAULT);
	CHECK_EQ(select(1 << 20, last, NULL, NULL, &(struct timeval){ 0 }), 0);
}

// SPDX-License-Identifier: MIT
/* What is held back goes out, once, whatever the program does next. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/sendfile.h>

#include "loop.h"

#define CONNECTIONS 8
#define TURNS 20000

static int fds[CONNECTIONS], peers[CONNECTIONS];
static struct waiter waiter;

static void connect_all(void)
{
	for (int i = 0; i < CONNECTIONS; i++) {
		fds[i] = connect_pair(&peers[i], 0);
		waiter_want(&waiter, i, fds[i], POLLIN);
	}
}

static void expect_at_peer(int index, const char *text)
{
	char got[16] = "";

	CHECK_EQ(sys(SYS_recvfrom, peers[index], got, strlen(text) ?: 1, MSG_WAITALL),
		 strlen(text));
	CHECK_EQ(strcmp(got, text), 0);
}

/* Reads "q" and answers "a" on each. Returns how many syscalls that took. */
static unsigned int serve_a_turn(void)
{
	struct spy_cell *cell;
	char byte;

	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(sys(SYS_write, peers[i], "q", 1) == 1 &&
		      becomes_readable(fds[i], STALL_MILLISECONDS));
	waiter_wait(&waiter);
	cell = spy_begin();
	for (int i = 0; i < CONNECTIONS; i++)
		CHECK(read(fds[i], &byte, 1) == 1 && byte == 'q' && write(fds[i], "a", 1) == 1);
	return spy_end(cell);
}

static void expect_answers(void)
{
	for (int i = 0; i < CONNECTIONS; i++)
		expect_at_peer(i, "a");
}

/* If it returns true, every socket has a read and a write that the kernel has not seen. */
static bool gets_queued(int turns)
{
	while (turns--) {
		if (!serve_a_turn())
			return true;
		poll(NULL, 0, 0);
		expect_answers();
	}
	return false;
}

static void start_queued(void)
{
	connect_all();
	CHECK(gets_queued(TURNS));
}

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
	struct {
		struct cmsghdr header;
		int fd;
	} control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS }, 0 };
	char byte = 0;
	struct msghdr message = { NULL, 0,	  &(struct iovec){ &byte, 1 },
				  1,	&control, sizeof(control),
				  0 };
	int channel[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, channel);
	start_queued();
	control.fd = fds[0];
	CHECK(sendmsg(channel[0], &message, 0) == 1 &&
	      sys(SYS_recvmsg, channel[1], &message, 0) == 1);
	CHECK(sys(SYS_read, control.fd, &byte, 1) == -EAGAIN &&
	      sys(SYS_write, control.fd, "b", 1) == 1);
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
		finish(start_clone(queue_and_leave, CLONE_FILES));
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
	struct sock_filter code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
				      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };

	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		       (&(struct sock_fprog){ ARRAY_SIZE(code), code })));
	connect_all();
	CHECK(!gets_queued(300));
}

static bool holds_a_header(int file)
{
	bool is_held;

	CHECK_EQ(sys(SYS_write, peers[0], "q", 1), 1);
	waiter_wait(&waiter);
	CHECK(read(fds[0], &(char){ 0 }, 1) == 1 && write(fds[0], "h", 1) == 1);
	is_held = !becomes_readable(peers[0], 0);
	if (file >= 0)
		CHECK_EQ(sendfile(fds[0], file, &(off_t){ 0 }, 1), 1);
	else
		poll(NULL, 0, 0);
	/* Well within the 200 ms after which the kernel itself would send it. */
	CHECK(becomes_readable(peers[0], 150));
	expect_at_peer(0, file >= 0 ? "hb" : "h");
	return is_held;
}

TEST(a_header_waits_for_its_body_and_a_wrong_guess_is_pushed, IO("coalesce"))
{
	int file = memfd_create("body", 0), turns = 0;

	CHECK_EQ(write(file, "b", 1), 1);
	connect_all();
	while (!holds_a_header(file) || !holds_a_header(-1))
		CHECK(++turns < TURNS);
}

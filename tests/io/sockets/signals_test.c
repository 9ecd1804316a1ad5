// SPDX-License-Identifier: MIT
/* A signal that comes during a flush waits for its end, and then goes where it would have gone. */
#include <sys/time.h>

#include "at_work.h"

#define SIGNALS (getenv("IN_GUEST") ? 100 : 2000)

static volatile int handled, elsewhere, interrupted;
static long main_id;
static pthread_t main_thread;
static struct event is_ready;

static void count(int number)
{
	(void)number;
	elsewhere += sys(SYS_gettid) != main_id;
	handled++;
}

static void be_interruptible(void)
{
	event_post(&is_ready);
	for (;;)
		interrupted += sys(SYS_ppoll, NULL, 0, NULL, NULL) == -EINTR;
}

static void arm(int round)
{
	CHECK_OK(sys(SYS_setitimer, ITIMER_REAL,
		     &((struct itimerval){ .it_value = { 0, 50 + round % 200 } }), NULL));
}

static void stream_turn(void)
{
	char bytes[4096];

	poll(waiter.fds, waiter.count, 0);
	for (int i = 0; i < CONNECTIONS; i++) {
		CHECK_EQ(write(fds[i], "a", 1), 1);
		sys(SYS_recvfrom, peers[i], bytes, sizeof(bytes), MSG_DONTWAIT);
	}
}

static void keep_streams_ready(void)
{
	start_queued();
	end_turn();
	waiter.style = POLL;
	for (int i = 0; i < CONNECTIONS; i++)
		waiter_want(&waiter, i, fds[i], POLLOUT);
}

static void datagram_turn(void)
{
	char byte;

	for (int i = 0; i < DATAGRAMS_IN_A_TURN; i++)
		sys(SYS_sendto, udp.clients[0], "q", 1, 0, &udp.name, sizeof(udp.name));
	while (recv(udp.server, &byte, 1, 0) == 1)
		reply_to(0, "a", 1);
	while (sys(SYS_recvfrom, udp.clients[0], &byte, 1, MSG_DONTWAIT) == 1)
		continue;
}

static void expect_none_steered(void (*turn)(void), void (*before_each)(void))
{
	struct spy_cell *cell;

	main_id = sys(SYS_gettid);
	/* A thread that is starting takes any signal that it finds. */
	event_init(&is_ready);
	start_thread(be_interruptible);
	event_wait(&is_ready);
	cell = spy_begin();
	for (int sent = 0; sent < SIGNALS; sent++) {
		before_each();
		arm(sent);
		while (handled == sent)
			turn();
	}
	spy_end(cell);
	CHECK_EQ(handled, SIGNALS);
	/* To start a thread does steer them, as in pthread_create(). */
	CHECK_THAT(elsewhere > interrupted ? elsewhere : interrupted, <=,
		   spy_count(cell, SYS_clone));
	CHECK(spy_count(cell, SYS_rt_tgsigqueueinfo));
}

static void install_by_signal(void)
{
	signal(SIGALRM, count);
}

static void install_for_once(void)
{
	CHECK(sysv_signal(SIGALRM, count) == SIG_DFL);
}

TEST(a_flush_of_streams_steers_no_signal, IO("coalesce,batch"))
{
	keep_streams_ready();
	expect_none_steered(stream_turn, install_by_signal);
}

TEST(a_flush_of_datagrams_steers_no_signal, IO("udp"))
{
	start_queued_replies();
	expect_none_steered(datagram_turn, install_by_signal);
}

TEST(a_handler_that_is_reset_and_not_masked_runs_once, IO("batch"))
{
	keep_streams_ready();
	expect_none_steered(stream_turn, install_for_once);
}

static void count_in_order(int number, siginfo_t *info, void *context)
{
	(void)context;
	CHECK(number == SIGRTMIN && info->si_code == SI_QUEUE);
	CHECK_EQ(info->si_value.sival_int, handled);
	handled++;
}

static void queue_signals(void)
{
	event_wait(&is_ready);
	for (int i = 0; i < SIGNALS; i++) {
		CHECK_EQ(pthread_sigqueue(main_thread, SIGRTMIN, (union sigval){ i }), 0);
		if (i % 4 == 3)
			usleep(i % 100);
	}
}

TEST(queued_signals_keep_their_values_and_their_order, IO("batch"))
{
	const struct sigaction action = { .sa_sigaction = count_in_order, .sa_flags = SA_SIGINFO };
	pthread_t sender;

	CHECK_OK(sigaction(SIGRTMIN, &action, NULL));
	event_init(&is_ready);
	main_thread = pthread_self();
	sender = start_thread(queue_signals);
	keep_streams_ready();
	event_post(&is_ready);
	while (handled < SIGNALS)
		stream_turn();
	finish_thread(sender);
}

TEST(the_program_finds_the_action_that_it_set, IO("batch"))
{
	struct sigaction set = { .sa_handler = count, .sa_flags = SA_ONSTACK }, found;
	uint64_t kernels[4];

	sigaddset(&set.sa_mask, SIGUSR2);
	CHECK(!sigaction(SIGUSR1, &set, NULL) && !sigaction(SIGUSR1, NULL, &found));
	CHECK(found.sa_handler == count && sigismember(&found.sa_mask, SIGUSR2));
	CHECK_EQ(found.sa_flags & (SA_ONSTACK | SA_SIGINFO), SA_ONSTACK);
	CHECK(!sys(SYS_rt_sigaction, SIGUSR1, NULL, kernels, 8) && kernels[0] != (uintptr_t)count);
	CHECK(!syscall(SYS_rt_sigaction, SIGUSR1, NULL, kernels, 8) &&
	      kernels[0] == (uintptr_t)count);
	CHECK(signal(SIGUSR1, SIG_IGN) == count);
	CHECK(sysv_signal(SIGUSR2, count) == SIG_DFL && !raise(SIGUSR2) &&
	      !sigaction(SIGUSR2, NULL, &found));
	CHECK(found.sa_handler == SIG_DFL && !(found.sa_flags & SA_SIGINFO));
}

TEST(a_handler_that_was_installed_inline_is_blocked_instead, IO("batch"))
{
	uint64_t action[4];
	struct spy_cell *cell;

	signal(SIGUSR1, count);
	CHECK_OK(sys(SYS_rt_sigaction, SIGUSR1, NULL, action, 8));
	action[0] = (uintptr_t)count;
	CHECK_OK(sys(SYS_rt_sigaction, SIGUSR1, action, NULL, 8));
	connect_all();
	do {
		CHECK(gets_queued(TURNS));
		cell = spy_begin();
		end_turn();
		spy_end(cell);
		expect_answers();
	} while (!spy_count(cell, SYS_io_uring_enter));
	CHECK_EQ(spy_count(cell, SYS_rt_sigprocmask), 2);
}

static struct kernel_action {
	void (*function)(int, siginfo_t *, void *);
	uint64_t rest[3];
} before_inline;
static struct sigaction before_last;

static void chain_inline(int number, siginfo_t *info, void *context)
{
	before_inline.function(number, info, context);
}

static void chain_last(int number, siginfo_t *info, void *context)
{
	CHECK_EQ(handled++, 0);
	before_last.sa_sigaction(number, info, context);
}

TEST(a_chain_of_handlers_with_an_inline_link_runs_each_once, IO("batch"))
{
	struct kernel_action middle;

	signal(SIGUSR1, count);
	CHECK_OK(sys(SYS_rt_sigaction, SIGUSR1, NULL, &before_inline, 8));
	middle = before_inline;
	middle.function = chain_inline;
	CHECK_OK(sys(SYS_rt_sigaction, SIGUSR1, &middle, NULL, 8));
	CHECK_OK(sigaction(
		SIGUSR1, &(struct sigaction){ .sa_sigaction = chain_last, .sa_flags = SA_SIGINFO },
		&before_last));
	CHECK(!raise(SIGUSR1) && handled == 2);
}

TEST(a_vfork_childs_handler_is_its_own, IO("batch"))
{
	pid_t child;

	signal(SIGUSR1, count);
	child = vfork();
	if (!child) {
		signal(SIGUSR1, exit);
		_exit(EXIT_SUCCESS);
	}
	finish(child);
	CHECK(!raise(SIGUSR1) && handled == 1);
}

/* SPDX-License-Identifier: MIT */
/* A broker that ends with the case, and how its clients are confined and checked. */
#ifndef BYSYSCALL_TEST_BROKER_H
#define BYSYSCALL_TEST_BROKER_H

#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "abi/connect.h"
#include "filters.h"
#include "spy.h"
#include "test.h"

#define FAKE_ERROR 99
/* More calls than the library's longest back-off. */
#define MANY_CALLS 10000
/* While this is in the environment, a client expects the broker not to answer. */
#define BROKER_IS_STOPPED "BROKER_IS_STOPPED"

/* Fixed descriptors, so that these work across an exec. */
static const struct event ready = { { 300, 301 } }, go = { { 302, 303 } }, go_on = { { 304, 305 } };

static inline void init_turns(void)
{
	const struct event *const events[] = { &ready, &go, &go_on };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct event made;

		event_init(&made);
		for (int end = 0; end < 2; end++) {
			CHECK_OK(dup2(made.pipe[end], events[i]->pipe[end]));
			close(made.pipe[end]);
		}
	}
}

/* Lets the other side do something. */
static inline void take_turns(void)
{
	event_post(&ready);
	event_wait(&go);
}

/* Returns the socket, or an error. */
static inline long connect_to_broker(int flags)
{
	static const struct sockaddr_un address = { AF_UNIX, BROKER_SOCKET };
	const long fd = sys(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags);
	const long error = sys(SYS_connect, fd, &address, sizeof(address));

	if (error)
		sys(SYS_close, fd);
	return error ?: fd;
}

/* Once the broker hangs up, it has finished with everyone who came before. */
static inline void await_hang_up(long socket)
{
	CHECK_OK(socket);
	while (sys(SYS_read, socket, &(char){ 0 }, 1))
		continue;
	sys(SYS_close, socket);
}

/* Returns once it has answered, so it has given up root. */
static inline pid_t start_broker(void)
{
	const pid_t broker = fork();
	long fd;

	CHECK_OK(broker);
	if (!broker) {
		unsetenv("LD_PRELOAD");
		CHECK_OK(execlp("bysyscall", "bysyscall", "broker", NULL));
	}
	while ((fd = connect_to_broker(0)) < 0) {
		CHECK_EQ(waitpid(broker, NULL, WNOHANG), 0);
		usleep(1000);
	}
	await_hang_up(fd);
	return broker;
}

static inline void signal_broker(pid_t broker, int signal)
{
	const int state = signal == SIGSTOP ? WSTOPPED : signal == SIGCONT ? WCONTINUED : WEXITED;

	CHECK_OK(kill(broker, signal));
	CHECK_OK(waitid(P_PID, broker, &(siginfo_t){ 0 }, state));
	CHECK_OK(signal == SIGSTOP ? setenv(BROKER_IS_STOPPED, "1", 1)
				   : unsetenv(BROKER_IS_STOPPED));
	if (signal == SIGCONT)
		await_hang_up(connect_to_broker(0));
}

/* After the next exec, only the broker can give the process a table. */
static inline void confine(void)
{
	CHECK_EQ(install_rule(SYS_bpf, SECCOMP_RET_KILL_PROCESS), 0);
}

static inline void kill_through_libc(int number)
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, number, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	CHECK_OK(install_through_libc(&filter));
}

static inline void hide_the_hosts_pins(void)
{
	CHECK_EQ(sys(SYS_unshare, CLONE_NEWNS), 0);
	CHECK(!mount("tmpfs", PUBLIC_DIR, "tmpfs", MS_RDONLY, NULL) || errno == ENOENT);
}

static inline bool getpid_is_bypassed(void)
{
	struct spy_cell *cell = spy_begin();
	const pid_t pid = getpid();
	const bool is_bypassed = spy_proves_bypass(cell);

	CHECK_EQ(pid, sys(SYS_getpid));
	return is_bypassed;
}

static inline bool becomes_served(void)
{
	return SOON(getpid_is_bypassed(), 1);
}

static inline void expect_served(void)
{
	expect_bypassed(IDENTITY_GROUPS);
}

/* Each call goes to the kernel, and the library makes none of its own. */
static inline void expect_only_the_programs_calls(void)
{
	const pid_t pid = (pid_t)sys(SYS_getpid);
	struct spy_cell *cell = spy_begin();

	for (int i = 0; i < MANY_CALLS; i++)
		CHECK_EQ(getpid(), pid);
	spy_proves_bypass(cell);
	/* The spy's last call is the one more. */
	CHECK_THAT(cell->total, <=, spy_count(cell, SYS_getpid) + 1);
	expect_not_bypassed(IDENTITY_GROUPS);
}

#endif

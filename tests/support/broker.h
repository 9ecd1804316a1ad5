/* SPDX-License-Identifier: MIT */
/* A broker that ends with the case, and the ways to become one of its clients. */
#ifndef BYSYSCALL_TEST_BROKER_H
#define BYSYSCALL_TEST_BROKER_H

#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "filters.h"
#include "inquiry.h"
#include "test.h"

/* More calls than a client lets pass before it looks for an absent daemon or broker again. */
#define LONG_ABSENCE 300000

#define FAKE_ERROR 99

static struct event ready __attribute__((unused)), go __attribute__((unused));

static inline void init_turns(void)
{
	event_init(&ready);
	event_init(&go);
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

/* Returns once it has turned a stranger away, so it has given up root. */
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
	CHECK_EQ(sys(SYS_read, fd, &(char){ 0 }, 1), 0);
	sys(SYS_close, fd);
	return broker;
}

static inline void signal_broker(pid_t broker, int signal)
{
	const int state = signal == SIGSTOP ? WSTOPPED : signal == SIGCONT ? WCONTINUED : WEXITED;

	CHECK_OK(kill(broker, signal));
	CHECK_OK(waitid(P_PID, broker, &(siginfo_t){ 0 }, state));
}

/* Before the first call, this is to the library as a filter that came through exec. */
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
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		       &(struct sock_fprog){ filter.length, filter.code }));
}

static inline void hide_the_hosts_pins(void)
{
	CHECK_EQ(sys(SYS_unshare, CLONE_NEWNS), 0);
	CHECK_OK(mount("tmpfs", PUBLIC_DIR, "tmpfs", MS_RDONLY, NULL));
}

static inline bool getpid_is_bypassed(void)
{
	struct spy_cell *cell = spy_begin();
	const pid_t pid = getpid();
	const unsigned int syscalls = spy_end(cell);

	CHECK_EQ(pid, sys(SYS_getpid));
	return !syscalls;
}

static inline void ask_for_long(void)
{
	const pid_t pid = (pid_t)sys(SYS_getpid);

	for (int i = 0; i < LONG_ABSENCE; i++)
		CHECK_EQ(getpid(), pid);
}

/* On a busy machine the broker may be late more than once, and each time earns a longer wait. */
static inline void expect_served(void)
{
	for (int i = 0; i < 8 && !getpid_is_bypassed(); i++)
		if (!getpid_is_bypassed())
			ask_for_long();
	expect_bypassed(IDENTITY_GROUPS);
}

static inline void be_served_confined(void)
{
	confine();
	expect_served();
}

#endif

// SPDX-License-Identifier: MIT
/*
 * Hands each confined client the descriptor of its table. It reads nothing from a client and keeps
 * nothing between two, so none can hold it up, and it follows the daemon through any restart.
 *
 * Making a table takes the privilege to write to any. So a helper keeps root for that, and hears
 * nothing from the broker but that it should look whether spares are lacking.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "abi/control.h"
#include "command.h"
#include "lifecycle/instance.h"

#define NOBODY 65534
#define ACTIVATED_SOCKET 3
#define SHORTAGE_MICROSECONDS 10000 /* of descriptors or memory */
#define SPARE_MILLISECONDS 1000	    /* to wait for the helper */
#define SPARE_CHECK_MILLISECONDS 10000
#define IDLE_SECONDS 30
#define LONGEST_IDLE_SECONDS 86400

static const struct sockaddr_un address = { AF_UNIX, BROKER_SOCKET };

static int helper = -1;

static bool is_activated(void)
{
	return strtol(getenv("LISTEN_PID") ?: "", NULL, 10) == getpid() &&
	       !strcmp(getenv("LISTEN_FDS") ?: "", "1");
}

static bool is_answering(void)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const bool answers = !connect(fd, &address, sizeof(address)) || errno == EAGAIN;

	close(fd);
	return answers;
}

static int listen_by_ourselves(void)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (is_answering())
		return fail("a broker is already listening on " BROKER_SOCKET "; one is enough");
	unlink(BROKER_SOCKET);
	/* Anyone may ask. Only a process that has read the query gets an answer. */
	umask(0111);
	if (fd < 0 || bind(fd, &address, sizeof(address)) || listen(fd, SOMAXCONN))
		return fail("cannot listen on " BROKER_SOCKET ": %m; start the broker as root, "
			    "which it then gives up");
	return fd;
}

static _Noreturn void keep_spares(int nudges)
{
	struct pollfd broker = { nudges, POLLIN, 0 };
	char unused[64];

	/* One surplus table goes at a time, so that a nudge is soon heard. */
	for (;;) {
		const bool has_more = tables_keep_spares(".") > 0;

		if (poll(&broker, 1, has_more ? 0 : SPARE_CHECK_MILLISECONDS) > 0 &&
		    read(nudges, unused, sizeof(unused)) <= 0)
			_exit(EXIT_SUCCESS);
	}
}

static int start_helper(int listener)
{
	int ends[2];
	const pid_t child = pipe2(ends, O_CLOEXEC | O_NONBLOCK) ? -1 : fork();

	if (child < 0)
		return fail("cannot start the broker's helper: %m; free some memory");
	if (!child) {
		close(listener);
		close(ends[1]);
		keep_spares(ends[0]);
	}
	signal(SIGPIPE, SIG_IGN);
	helper = ends[1];
	return close(ends[0]);
}

static bool nudge_helper(void)
{
	return write(helper, "", 1) == 1;
}

static int give_up_root(void)
{
	if (!geteuid() && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		return fail("cannot become the user %d: %m; start the broker as another user",
			    NOBODY);
	/* That user's other processes must not reach the tables through us. */
	return prctl(PR_SET_DUMPABLE, 0) ?: prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static int find_grant(struct grant *grant)
{
	const int program = bpf_obj_get(PIN_FIND_GRANT);
	const int result = run_program_on(program, grant, sizeof(*grant));

	if (program >= 0)
		close(program);
	return result;
}

/* A helper that has once failed to make a spare in time is not waited for, until there is one. */
static int open_table_for(struct grant *grant)
{
	static bool helper_is_late;
	int result = find_grant(grant);
	char name[32];

	if (result == ENROL_BUSY && nudge_helper() && !helper_is_late) {
		for (int i = 0; i < SPARE_MILLISECONDS && result == ENROL_BUSY; i++) {
			usleep(1000);
			result = find_grant(grant);
		}
		helper_is_late = result == ENROL_BUSY;
	}
	helper_is_late &= !grant->took_a_spare;
	snprintf(name, sizeof(name), PIN_TABLE_FORMAT, grant->table);
	return result ? -1 : bpf_obj_get(name);
}

static void serve(int client)
{
	struct grant grant = { .socket = client };
	const int table = open_table_for(&grant);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(table))] = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	if (table < 0)
		return;
	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(table)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &table, sizeof(table));
	sendmsg(client, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(table);
	if (grant.took_a_spare)
		nudge_helper();
}

/* Unlike poll(), accept() makes the next socket before it sleeps, and so before a client waits. */
static int serve_until_idle(int listener, int seconds)
{
	const struct timeval idle = { .tv_sec = seconds };

	if (fcntl(listener, F_SETFL, 0) ||
	    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof(idle)))
		return fail("cannot wait on " BROKER_SOCKET ": %m; it must be a listening socket");
	for (;;) {
		const int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (client >= 0) {
			serve(client);
			close(client);
		} else if (errno == EAGAIN) {
			return 0;
		} else if (errno != EINTR) {
			usleep(SHORTAGE_MICROSECONDS);
		}
	}
}

int broker_command(int argc, char **argv)
{
	static const struct option options[] = { { "check", no_argument, NULL, 'c' },
						 { "idle", required_argument, NULL, 'i' },
						 { "prepare", no_argument, NULL, 'p' },
						 COMMON_OPTIONS };
	int idle = is_activated() ? IDLE_SECONDS : 0, option, listener;
	bool only_checks = false, only_prepares = false;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'i')
			idle = (int)parse_number("--idle", optarg, LONGEST_IDLE_SECONDS);
		only_checks |= option == 'c';
		only_prepares |= option == 'p';
	}
	expect_no_operands(argc, argv);
	if (only_prepares)
		return require_root("broker --prepare") || lock_acquire() ||
		       mounts_prepare_broker();
	if (only_checks)
		return is_answering()
			       ? EXIT_SUCCESS
			       : -fail("no broker is listening; run 'sudo bysyscall broker'");

	if (!geteuid() && access(TABLES_DIR, F_OK) && (lock_acquire() || mounts_prepare_broker()))
		return EXIT_FAILURE;
	lock_release();
	/* From here we reach the tables even when we may no longer pass the folder above. */
	if (chdir(TABLES_DIR))
		return -fail("cannot enter " TABLES_DIR ": %m; start the broker as root, which it "
			     "then gives up");
	listener = is_activated() ? ACTIVATED_SOCKET : listen_by_ourselves();
	if (listener < 0 || start_helper(listener) || give_up_root() ||
	    serve_until_idle(listener, idle))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

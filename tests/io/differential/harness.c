// SPDX-License-Identifier: MIT
/*
 * Usage: harness PATIENCE_MS COMMAND... <SCRIPT
 *
 * Runs the program with only loopback, with mounts of its own, and in the current directory.
 * Prints a line for each step, then how the program ended, then what each peer got in the end.
 */
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../../support/spy.h"
#include "state.h"

static void enter_network_namespace(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	MUST(unshare(CLONE_NEWNET));
	fd = MUST(socket(AF_INET, SOCK_DGRAM, 0));
	MUST(ioctl(fd, SIOCSIFFLAGS, &request));
	close(fd);
}

/* The zone's names and offsets have changed often. Without tzdata the machine's must do. */
static void enter_mount_namespace(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	mount("/usr/share/zoneinfo/Europe/Istanbul", "/etc/localtime", NULL, MS_BIND, NULL);
	unsetenv("TZ");
}

static void make_state(long patience)
{
	uint32_t random = 1;

	move_descriptor(memfd_create("state", 0), STATE_FD);
	MUST(ftruncate(STATE_FD, sizeof(*state)));
	map_state();
	state->patience = patience;
	MUST(fread(state->script, 1, sizeof(state->script), stdin) < sizeof(state->script)
		     ? 0
		     : -EFBIG);

	/* No zeroes, so that stdio can print it. */
	for (size_t i = 0; i < TEXT_PERIOD; i++) {
		random = random * 1664525 + 1013904223;
		state->text[i] = (char)(random >> 24 ?: 1);
	}
	for (size_t i = TEXT_PERIOD; i < sizeof(state->text); i++)
		state->text[i] = state->text[i - TEXT_PERIOD];
	move_descriptor(open("text", O_RDWR | O_CREAT | O_TRUNC, 0666), TEXT_FD);
	MUST(write(TEXT_FD, state->text, sizeof(state->text)));
}

static void bind_datagram_socket(int fd, int port)
{
	struct sockaddr_in name = loopback(port);

	move_descriptor(socket(AF_INET, SOCK_DGRAM, 0), fd);
	MUST(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 64 << 20 }, sizeof(int)));
	MUST(bind(fd, &name, sizeof(name)));
}

static void make_peers(void)
{
	struct sockaddr_in barrier = loopback(UDP_PEER_PORT - 1);
	int pair[2];

	bind_datagram_socket(BARRIER_FD, UDP_PEER_PORT - 1);
	MUST(connect(BARRIER_FD, &barrier, sizeof(barrier)));
	for (int i = 0; i < UDP_PEERS; i++)
		bind_datagram_socket(FIRST_UDP_PEER_FD + i, UDP_PEER_PORT + i);
	move_descriptor(socket(AF_INET, SOCK_RAW, PACKET_PROTOCOL), PACKET_PEER_FD);
	MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair));
	MUST(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){ 1 << 20 }, sizeof(int)));
	move_descriptor(pair[0], TO_HARNESS_FD);
	move_descriptor(pair[1], FROM_PROGRAM_FD);
}

/* Returns false if a step hangs. One that awaits a peer gives up first. */
static bool await_exit(pid_t child)
{
	struct pollfd exited = { MUST(sys(SYS_pidfd_open, child, 0)), POLLIN, 0 };
	size_t step;

	do {
		step = state->next_step;
		if (poll(&exited, 1, (int)state->patience * 2) > 0)
			return true;
	} while (step != state->next_step);
	return false;
}

static void run_program(char **command)
{
	pid_t child = MUST(fork());
	bool has_exited;
	int status;

	if (!child) {
		setpgid(0, 0);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		dup2(STDERR_FILENO, STDOUT_FILENO);
		MUST(execvp(command[0], command));
	}
	has_exited = await_exit(child);
	/* It is not reaped yet, so its id cannot name another group. */
	kill(-child, SIGKILL);
	MUST(waitpid(child, &status, 0));
	if (!has_exited)
		observe("\nended status=hung");
	else if (WIFSIGNALED(status))
		observe("\nended status=SIG%s", sigabbrev_np(WTERMSIG(status)));
	else
		observe("\nended status=%d", WEXITSTATUS(status));
}

static void observe_peers(void)
{
	struct rights rights;
	int *fd = rights_init(&rights, -1, 0);

	/* The program has posted each TCP peer to us, so that the peer outlives it. */
	while (recvmsg(FROM_PROGRAM_FD, &rights.message, 0) > 0) {
		struct connection *connection = &state->connections[rights.number];

		move_descriptor(*fd, peer_fd(connection));
		if (connection->peer_is_gone)
			continue;
		stream_peer_await(connection, true);
		observe("\nconnection index=%d", rights.number);
		observe_stream_peer(connection);
	}
	for (int i = 0; i < UDP_PEERS; i++) {
		if (state->udp_peers[i].is_gone)
			continue;
		datagram_peer_read(i);
		observe("\nudp-peer index=%d", i);
		observe_datagram_peer(i);
	}
}

int main(int argc, char **argv)
{
	static const char *const modes[EVIDENCE_KINDS] = {
		[BYPASSED_PREAD] = "read",	    [SENT_AS_HEADER] = "coalesce",
		[BYPASSED_STREAM_CALL] = "batch",   [BYPASSED_DATAGRAM_SEND] = "udp",
		[BYPASSED_PACKET_READ] = "packets", [BYPASSED_LOOKUP] = "paths",
	};

	if (argc < 3) {
		fputs("usage: harness PATIENCE_MS COMMAND... <SCRIPT\n", stderr);
		return EXIT_BROKEN;
	}
	close_range(STDERR_FILENO + 1, SPY_FD - 1, 0);
	umask(0);
	enter_network_namespace();
	enter_mount_namespace();
	make_state(strtol(argv[1], NULL, 10));
	make_peers();
	run_program(argv + 2);
	observe_peers();
	observe("\nevidence");
	for (int kind = NO_EVIDENCE + 1; kind < EVIDENCE_KINDS; kind++)
		observe(" %s=%ld", modes[kind], state->evidence[kind]);
	return puts(state->log + 1) < 0;
}

// SPDX-License-Identifier: MIT
/* Reads the steps, and runs each in its context: a thread, a signal handler or a child. */
#include "program.h"

#include <ctype.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum target {
	NO_SLOT,
	ANY_SLOT,
	OPEN_SLOT,
	OPEN_TCP,
	OPEN_UDP
};

static const struct {
	const char *name;
	verb *run;
	enum target target;
} verbs[] = {
	{ "write", do_write, OPEN_TCP },
	{ "read", do_read, OPEN_TCP },
	{ "peer-send", do_peer_send, OPEN_TCP },
	{ "peer-read", do_peer_read, ANY_SLOT },
	{ "peer-end", do_peer_end, OPEN_TCP },
	{ "connect", do_connect, ANY_SLOT },
	{ "read-urgent", do_read_urgent, OPEN_TCP },
	{ "option", do_option, OPEN_TCP },
	{ "shutdown", do_shutdown, OPEN_TCP },
	{ "interrupted-writes", do_interrupted_writes, NO_SLOT },
	{ "racing-close", do_racing_close, OPEN_TCP },
	{ "timed-writes", do_timed_writes, NO_SLOT },
	{ "reuse-unseen", do_reuse_unseen, OPEN_TCP },
	{ "unsent", do_unsent, OPEN_TCP },
	{ "close", do_close, OPEN_SLOT },
	{ "dup", do_dup, OPEN_SLOT },
	{ "swap", do_swap, OPEN_SLOT },
	{ "blocking", do_blocking, OPEN_SLOT },
	{ "query", do_query, OPEN_SLOT },
	{ "udp-open", do_udp_open, ANY_SLOT },
	{ "udp-send", do_udp_send, OPEN_UDP },
	{ "udp-receive", do_udp_receive, OPEN_UDP },
	{ "udp-peer-send", do_udp_peer_send, OPEN_UDP },
	{ "udp-peer-read", do_udp_peer_read, NO_SLOT },
	{ "udp-peer-end", do_udp_peer_end, NO_SLOT },
	{ "packet-open", do_packet_open, NO_SLOT },
	{ "packet-peer-send", do_packet_peer_send, NO_SLOT },
	{ "packet-read", do_packet_read, NO_SLOT },
	{ "packet-poll", do_packet_poll, NO_SLOT },
	{ "packet-option", do_packet_option, NO_SLOT },
	{ "file-open", do_file_open, NO_SLOT },
	{ "pread", do_pread, NO_SLOT },
	{ "file-change", do_file_change, NO_SLOT },
	{ "tree", do_tree, NO_SLOT },
	{ "tree-change", do_tree_change, NO_SLOT },
	{ "look-up", do_look_up, NO_SLOT },
	{ "zone", do_zone, NO_SLOT },
	{ "time", do_time, NO_SLOT },
	{ "watch", do_watch, OPEN_SLOT },
	{ "wait", do_wait, NO_SLOT },
	{ "sleep", do_sleep, NO_SLOT },
	{ "notify", do_notify, NO_SLOT },
	{ "privilege", do_privilege, NO_SLOT },
	{ "threads", do_threads, NO_SLOT },
	{ "spawn", do_spawn, NO_SLOT },
	{ "exec", do_exec, NO_SLOT },
	{ "end", do_end, NO_SLOT },
};

enum turn {
	MAIN_RUNS,
	WORKER_RUNS,
	WORKER_EXITS
};

long worker_id;

static volatile sig_atomic_t broken_pipes;
static struct step current;
static pthread_t worker;
static int turn;

bool has(const struct step *step, const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(step->words) && step->words[i]; i++)
		if (!strcmp(step->words[i], word))
			return true;
	return false;
}

static bool parse_next_step(struct step *step)
{
	const char *line = state->script + state->next_step;
	size_t size = strcspn(line, "\n"), words = 0, numbers = 0;
	char *rest = step->line;

	if (!line[size])
		return false;
	state->next_step += size + 1;
	*step = (struct step){ 0 };
	memcpy(step->line, line, MIN(size, sizeof(step->line) - 1));
	step->context = strsep(&rest, " ");
	step->verb = strsep(&rest, " ") ?: "";
	for (char *token; (token = strsep(&rest, " "));) {
		if (isdigit(*token) && numbers < ARRAY_SIZE(step->numbers))
			step->numbers[numbers++] = strtol(token, NULL, 10);
		else if (words < ARRAY_SIZE(step->words))
			step->words[words++] = token;
	}
	return true;
}

static bool find_slot(struct step *step, enum target target)
{
	long index = step->numbers[0];

	if (target == NO_SLOT)
		return true;
	if (index >= SLOTS)
		return false;
	step->slot = &state->slots[index];
	if (target == ANY_SLOT)
		return true;
	return step->slot->is_open &&
	       (target == OPEN_SLOT || (target == OPEN_TCP) == (index < STREAM_SLOTS));
}

static void run_here(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(verbs[i].name, current.verb) != 0)
			continue;
		if (!find_slot(&current, verbs[i].target) || !verbs[i].run(&current))
			observe(" skipped=1");
		return;
	}
	must(-EINVAL, current.verb);
}

static void run_in_child(void)
{
	pid_t child = MUST(fork());
	int status = 0;

	if (!child) {
		forget_counting();
		run_here();
		if (broken_pipes)
			observe(" sigpipe=%d", broken_pipes);
		_exit(EXIT_SUCCESS);
	}
	MUST(waitpid(child, &status, 0));
	if (status)
		observe(" child=%#x", status);
}

static void run_in_handler(int number)
{
	if (number == SIGUSR2)
		run_in_child();
	else
		run_here();
}

/* The threads take turns by inline futex calls, so each blocks unseen with its output queued. */
static void pass_turn(enum turn next)
{
	__atomic_store_n(&turn, next, __ATOMIC_RELEASE);
	sys(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
}

static enum turn await_turn_after(enum turn other)
{
	enum turn now;

	while ((now = __atomic_load_n(&turn, __ATOMIC_ACQUIRE)) == other)
		sys(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, other);
	return now;
}

static void *work(void *unused)
{
	/* If two threads ran the timer's handler at once, both would write the same bytes. */
	sys(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ 1ULL << (SIGALRM - 1) }, NULL,
	    sizeof(uint64_t));
	worker_id = sys(SYS_gettid);
	while (await_turn_after(MAIN_RUNS) == WORKER_RUNS) {
		run_here();
		pass_turn(MAIN_RUNS);
	}
	return unused;
}

static void run_in_worker(void)
{
	bool is_new = !worker_id;

	pass_turn(WORKER_RUNS);
	if (is_new)
		MUST(-pthread_create(&worker, NULL, work, NULL));
	await_turn_after(WORKER_RUNS);
}

/* pthread_join() returns before the kernel has finished with the thread. */
void join_thread(pthread_t thread, long id)
{
	pthread_join(thread, NULL);
	while (!sys(SYS_tgkill, sys(SYS_getpid), id, 0))
		sys(SYS_sched_yield);
}

void stop_worker(void)
{
	if (!worker_id)
		return;
	pass_turn(WORKER_EXITS);
	join_thread(worker, worker_id);
	worker_id = 0;
}

static void run_in_context(void)
{
	if (!strcmp(current.context, "main"))
		run_here();
	else if (!strcmp(current.context, "thread"))
		run_in_worker();
	else if (!strcmp(current.context, "child"))
		run_in_child();
	else
		sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid),
		    strcmp(current.context, "handler") ? SIGUSR2 : SIGUSR1);
}

static void count_broken_pipe(int number UNUSED)
{
	broken_pipes++;
}

int main(void)
{
	map_state();
	if (!state->images++) {
		state->epoll = MUST(epoll_create1(0));
		state->eventfd = MUST(eventfd(0, EFD_NONBLOCK));
		MUST(pipe2(state->pipe, O_NONBLOCK));
	}
	signal(SIGPIPE, count_broken_pipe);
	signal(SIGUSR1, run_in_handler);
	signal(SIGUSR2, run_in_handler);
	start_counting();
	while (parse_next_step(&current)) {
		observe("\n%s", current.verb);
		broken_pipes = 0;
		run_in_context();
		if (broken_pipes)
			observe(" sigpipe=%d", broken_pipes);
	}
	stop_counting();
	return EXIT_SUCCESS;
}

// SPDX-License-Identifier: MIT
/* bysyscall profile: runs or finds the program, and waits. */
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "report.h"
#include "signal_mask.h"

#define POLL_MILLISECONDS 100
#define LONGEST_SECONDS 86400
#define SURVEY_SECONDS 10

static const uint64_t ending_signals = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM);

struct session {
	pid_t pid;
	double seconds;
	bool as_json, is_ours;
	const char *output;
	const struct passwd *user;
	struct target target;
};

static double parse_seconds(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end[strspn(end, " sS")] || !(seconds > 0 && seconds <= LONGEST_SECONDS))
		usage_error("-d takes seconds, above 0 and up to %d, not '%s'", LONGEST_SECONDS,
			    text);
	return seconds;
}

static const struct passwd *sudo_user(void)
{
	const char *name = getenv("SUDO_USER");
	const struct passwd *user = name ? getpwnam(name) : NULL;

	if (!user)
		usage_error("--sudo-user needs SUDO_USER to name a user; run it with sudo");
	return user;
}

static void parse_session(int argc, char **argv, struct session *session)
{
	static const struct option options[] = { { "duration", required_argument, NULL, 'd' },
						 { "json", no_argument, NULL, 'j' },
						 { "output", required_argument, NULL, 'o' },
						 { "pid", required_argument, NULL, 'p' },
						 { "sudo-user", no_argument, NULL, 'u' },
						 COMMON_OPTIONS };
	int option;

	while ((option = next_option_of(argc, argv, "+:hVd:o:p:", options)) != -1) {
		if (option == 'd')
			session->seconds = parse_seconds(optarg);
		else if (option == 'o')
			session->output = optarg;
		else if (option == 'p')
			session->pid = (pid_t)parse_number("-p", optarg, INT_MAX);
		else if (option == 'u')
			session->user = sudo_user();
		else
			session->as_json = true;
	}
	session->is_ours = optind < argc;
	if (session->is_ours && session->pid)
		usage_error("profile takes a command or -p PID, but not both");
	if (session->user && !session->is_ours)
		usage_error("--sudo-user goes only with a command");
}

static int become(const struct passwd *user)
{
	if (initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) ||
	    setuid(user->pw_uid) || setenv("HOME", user->pw_dir, 1) ||
	    setenv("USER", user->pw_name, 1) || setenv("LOGNAME", user->pw_name, 1))
		return fail("cannot become %s: %m; leave out --sudo-user", user->pw_name);
	return 0;
}

/* The child waits until it is followed. If we die first, it does not run. */
static int start_command_followed(struct session *session, uint64_t mask)
{
	char **command = session->target.words;
	int gate[2];
	char go;

	if (pipe2(gate, O_CLOEXEC) || (session->pid = fork()) < 0)
		return fail("cannot start a process: %m; free some memory");
	if (!session->pid) {
		close(gate[1]);
		signals_restore(mask);
		if (session->user && become(session->user))
			_exit(EXIT_CANNOT_EXECUTE);
		if (read(gate[0], &go, 1) == 1)
			execvp(command[0], command);
		_exit(explain_exec_failure(command[0]));
	}
	return tracing_follow(session->pid, VISIT_FOLLOW_FROM_EXEC) || write(gate[1], "", 1) != 1;
}

/* A daemon's first process ends at once, and leaves the work to its descendants. */
static bool is_over(const struct session *session, struct pollfd *process)
{
	bool has_just_ended = process->revents;

	if (process->fd >= 0 && !has_just_ended)
		return false;
	process->fd = -1;
	if (!tracing_has_tasks())
		return true;
	if (has_just_ended)
		fail("process %d has ended; following what it left running, until %s", session->pid,
		     isfinite(session->seconds) ? "the time is up" : "Ctrl-C");
	return false;
}

static int open_signals(void)
{
	return (int)sys(SYS_signalfd4, -1, &ending_signals, sizeof(ending_signals),
			SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Until every process has ended, the time is up, or a signal comes. */
static void follow(struct session *session, struct profile *profile, double start)
{
	struct pollfd ends[] = { { (int)syscall(SYS_pidfd_open, session->pid, 0), POLLIN, 0 },
				 { open_signals(), POLLIN, 0 } };
	bool shows_progress = isatty(STDERR_FILENO);
	struct signalfd_siginfo info = { 0 };
	double left;

	while ((left = (start + session->seconds - seconds_now()) * 1e3) > 0) {
		__u64 calls;

		poll(ends, 2, left < POLL_MILLISECONDS ? (int)left + 1 : POLL_MILLISECONDS);
		if (ends[1].revents || is_over(session, &ends[0]))
			break;
		if (session->is_ours && ends[0].fd >= 0)
			target_note_modes(&session->target, session->pid);
		calls = tracing_poll(shows_progress ? profile : NULL);
		if (shows_progress)
			fprintf(stderr,
				"\rprofiling: %.1f s, %llu syscalls; Ctrl-C ends it\033[K\r",
				seconds_now() - start, calls);
	}
	if (shows_progress)
		fputs("\033[K", stderr);
	profile->seconds = seconds_now() - start;
	/* A terminal has sent its signal to the command as well. */
	if (read(ends[1].fd, &info, sizeof(info)) > 0 && session->is_ours &&
	    info.ssi_code != SI_KERNEL)
		kill(session->pid, (int)info.ssi_signo);
}

int profile_command(int argc, char **argv)
{
	static struct profile profile;
	struct session session = { .seconds = INFINITY };
	uint64_t mask;
	int status = 0;
	double start;
	FILE *out;

	parse_session(argc, argv, &session);
	if (require_root("profile"))
		return EXIT_FAILURE;
	out = session.output ? fopen(session.output, "we") : stdout;
	if (!out)
		return -fail("cannot write '%s': %m; choose another -o", session.output);
	mask = signals_block(ending_signals);
	if (!session.is_ours && !session.pid)
		return survey(out, isfinite(session.seconds) ? session.seconds : SURVEY_SECONDS,
			      open_signals(), session.as_json)
			       ? EXIT_FAILURE
			       : EXIT_SUCCESS;
	if (tracing_start(&profile, &session.target, false))
		return EXIT_FAILURE;
	if (session.is_ours)
		target_from_command(&session.target, argv + optind);
	else
		target_from_process(&session.target, session.pid);
	/* A short command may be over before we run again. */
	start = seconds_now();
	if (session.is_ours ? start_command_followed(&session, mask)
			    : tracing_follow(session.pid, VISIT_FOLLOW))
		return EXIT_FAILURE;

	follow(&session, &profile, start);
	if (tracing_finish(&profile))
		return EXIT_FAILURE;
	tracing_collect(&profile);
	/* A command that could not be run has said so. */
	if (!session.is_ours || profile.calls[SYS_execve].count)
		report_print(out, &profile, &session.target, session.as_json);
	if (fflush(out))
		return -fail("cannot write the report: %m");

	signals_restore(mask);
	if (session.is_ours)
		waitpid(session.pid, &status, 0);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

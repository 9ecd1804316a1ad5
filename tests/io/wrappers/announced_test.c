// SPDX-License-Identifier: MIT
/* The modes hear of each call that takes a socket, the process or a signal out of their sight. */
#include "wrappers.h"

#include <setjmp.h>
#include <spawn.h>
#include <ucontext.h>

#include "read.h"

int __dprintf_chk(int to, int flag, const char *format, ...);
int __vdprintf_chk(int to, int flag, const char *format, va_list list);
void __longjmp_chk(jmp_buf target, int value);
sighandler_t bsd_signal(int number, sighandler_t handler);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* fdopen() would have released the socket already. */
static FILE *on_subject(FILE *opened)
{
	opened->_fileno = SUBJECT;
	return opened;
}

static bool releases_the_socket_under_a_command(hook_call *call)
{
	stream = popen("exit 0", "r");
	return releases_its_socket(call);
}

HOOK(close, releases_its_socket, !hook(SUBJECT))
HOOK(fclose, releases_its_socket, !hook(on_subject(stream)))
HOOK(pclose, releases_the_socket_under_a_command, !hook(on_subject(stream)))
HOOK(freopen, releases_its_socket, hook("/dev/null", "w", on_subject(stream)) == stream)
HOOK(freopen64, releases_its_socket, hook("/dev/null", "w", on_subject(stream)) == stream)
HOOK(close_range, releases_its_socket, !hook(SUBJECT, SUBJECT, 0))
HOOK(closefrom, releases_its_socket, (hook(SUBJECT), true))

static bool prints_after_the_queue(hook_call *call)
{
	char text[sizeof(FORMATTED)] = "";

	if (!releases_its_socket(call))
		return false;
	CHECK_OK(sys(SYS_recvfrom, peers[LAST], text, sizeof(text) - 1, MSG_WAITALL));
	CHECK_EQ(strcmp(text, FORMATTED), 0);
	expect_queued_again((1 << LAST) - 1);
	return true;
}

static char byte;
static const struct iovec one_byte = { &byte, 1 };
static const struct sockaddr no_address = { AF_UNIX, "" };

HOOK(shutdown, releases_its_socket_for_good, !hook(SUBJECT, SHUT_WR))
HOOK(fdopen, releases_its_socket_for_good, hook(SUBJECT, "w") != NULL)
HOOK(dprintf, prints_after_the_queue, hook(SUBJECT, FORMAT, ARGUMENTS) > 0)
HOOK(vdprintf, prints_after_the_queue, hook(SUBJECT, FORMAT, list) > 0)
HOOK(__dprintf_chk, prints_after_the_queue, hook(SUBJECT, 1, FORMAT, ARGUMENTS) > 0)
HOOK(__vdprintf_chk, prints_after_the_queue, hook(SUBJECT, 1, FORMAT, list) > 0)
HOOK(pwritev2, releases_its_socket_for_good, hook(SUBJECT, &one_byte, 1, -1, 0) == 1)
HOOK(pwritev64v2, releases_its_socket_for_good, hook(SUBJECT, &one_byte, 1, -1, 0) == 1)
HOOK(splice, releases_its_socket_for_good,
     hook(SUBJECT, NULL, pipe_ends[1], NULL, 1, 0) == -1 && errno == EAGAIN)
HOOK_AS(splice_into, splice, "splice", releases_its_socket_for_good,
	sys(SYS_write, pipe_ends[1], "x", 1) == 1 &&
		hook(pipe_ends[0], NULL, SUBJECT, NULL, 1, 0) == 1)
HOOK(connect, releases_its_socket_for_a_while, hook(SUBJECT, &no_address, sizeof(no_address)) == -1)
HOOK(bind, releases_its_socket_for_a_while, hook(SUBJECT, &no_address, sizeof(no_address)) == -1)

/* It exits with LAST_STATUS if it gets all of these, which are more than there are registers. */
#define SCRIPT "test \"$*\" = '1 2 3 4 5 6 7 8 9' && exit $STATUS"
#define SHELL_WORDS "sh", "-c", SCRIPT, "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", NULL

static char *words[] = { SHELL_WORDS }, *variables[] = { "STATUS=42", NULL };
static char child_stack[64 * 1024] __attribute__((aligned(16)));
static pid_t child;

static bool inherits_variables(void)
{
	environ = variables;
	return true;
}

static int return_last_status(void *unused)
{
	(void)unused;
	return LAST_STATUS;
}

/* The child must not return from the function that called vfork(). */
#define VFORKED(call) ((call) ?: (pid_t)sys(SYS_exit_group, LAST_STATUS))

/* Its parent ends inside libc, so the status is not the caller's to choose. */
static bool flushes_before_detaching(hook_call *call)
{
	return flushes_and_ends_with(call, W_EXITCODE(0, 0));
}

static bool flushes_before_aborting(hook_call *call)
{
	return flushes_and_ends_with(call, SIGABRT);
}

HOOK(clone, releases_every_socket,
     exits_with_last_status(hook(return_last_status, child_stack + sizeof(child_stack), SIGCHLD,
				 NULL)))
HOOK(vfork, releases_every_socket, exits_with_last_status(VFORKED(hook())))
HOOK(daemon, flushes_before_detaching, !hook(1, 1) && sys(SYS_exit_group, 0))
HOOK(posix_spawn, releases_every_socket,
     !hook(&child, "/bin/sh", NULL, NULL, words, variables) && exits_with_last_status(child))
HOOK(posix_spawnp, releases_every_socket,
     !hook(&child, "sh", NULL, NULL, words, variables) && exits_with_last_status(child))
HOOK(system, releases_every_socket, hook("exit 42") == W_EXITCODE(LAST_STATUS, 0))
HOOK(popen, releases_every_socket, hook("exit 0", "r") != NULL)
HOOK(execve, flushes_before_the_end, hook("/bin/sh", words, variables))
HOOK(execv, flushes_before_the_end, inherits_variables() && hook("/bin/sh", words))
HOOK(execvp, flushes_before_the_end, inherits_variables() && hook("sh", words))
HOOK(execvpe, flushes_before_the_end, hook("sh", words, variables))
HOOK(execl, flushes_before_the_end, inherits_variables() && hook("/bin/sh", SHELL_WORDS))
HOOK(execle, flushes_before_the_end, hook("/bin/sh", SHELL_WORDS, variables))
HOOK(execlp, flushes_before_the_end, inherits_variables() && hook("sh", SHELL_WORDS))
HOOK(execveat, flushes_before_the_end, hook(AT_FDCWD, "/bin/sh", words, variables, 0))
HOOK(fexecve, flushes_before_the_end,
     hook((int)sys(SYS_openat, AT_FDCWD, "/bin/sh", O_RDONLY), words, variables))
HOOK(_exit, flushes_before_the_end, (hook(LAST_STATUS), false))
HOOK(_Exit, flushes_before_the_end, (hook(LAST_STATUS), false))
HOOK(quick_exit, flushes_before_the_end, (hook(LAST_STATUS), false))
HOOK(abort, flushes_before_aborting, (hook(), false))

static bool flushes_before_the_kill(hook_call *call)
{
	return flushes_and_ends_with(call, SIGKILL);
}

HOOK(raise, flushes_before_the_kill, hook(SIGKILL))
HOOK(kill, flushes_before_the_kill, hook(getpid(), SIGKILL))
HOOK(killpg, flushes_before_the_kill, !setpgid(0, 0) && hook(getpid(), SIGKILL))
HOOK(tgkill, flushes_before_the_kill, hook(getpid(), gettid(), SIGKILL))
HOOK(sigqueue, flushes_before_the_kill, hook(getpid(), SIGKILL, (union sigval){ 0 }))

static bool jumps(void (*jump)(jmp_buf target, int value))
{
	jmp_buf target;

	switch (sigsetjmp(target, 0)) {
	case 0:
		jump(target, LAST_STATUS);
		return false;
	case LAST_STATUS:
		return true;
	default:
		return false;
	}
}

static ucontext_t context, left_context;

static bool resumes(int (*set)(const ucontext_t *to),
		    int (*swap)(ucontext_t *from, const ucontext_t *to))
{
	static volatile int passes;

	passes = 0;
	CHECK_OK(getcontext(&context));
	if (passes++)
		return true;
	CHECK_OK(set ? set(&context) : swap(&left_context, &context));
	return false;
}

/*
 * With tracepoint hooks the daemon sees a new mask too. Only the library sees a call that fails,
 * and it cannot know beforehand that this one will.
 */
#define NO_SUCH_HOW 99

static const sigset_t *faults(void)
{
	static sigset_t set;

	sigaddset(&set, SIGSEGV);
	return &set;
}

READ_HOOK(mlockall, stops_the_copying, !hook(MCL_CURRENT | MCL_ONFAULT))
READ_HOOK(longjmp, stops_the_copying, jumps(hook))
READ_HOOK(siglongjmp, stops_the_copying, jumps(hook))
READ_HOOK(__longjmp_chk, stops_the_copying, jumps(hook))
READ_HOOK(setcontext, stops_the_copying, resumes(hook, NULL))
READ_HOOK(swapcontext, stops_the_copying, resumes(NULL, hook))
READ_HOOK(sigprocmask, stops_the_copying, hook(NO_SUCH_HOW, faults(), NULL) == -1)
READ_HOOK(pthread_sigmask, stops_the_copying, hook(NO_SUCH_HOW, faults(), NULL) == EINVAL)
READ_HOOK(sigset, hides_our_handler, hook(SIGSEGV, SIG_DFL) == programs_handler)
READ_HOOK(bsd_signal, hides_our_handler, hook(SIGSEGV, SIG_DFL) == programs_handler)
READ_HOOK(sysv_signal, hides_our_handler, hook(SIGSEGV, SIG_DFL) == programs_handler)
READ_HOOK(__sysv_signal, hides_our_handler, hook(SIGSEGV, SIG_DFL) == programs_handler)

FOR_EACH_ANNOUNCED(HAS_TEST)

// SPDX-License-Identifier: MIT
/* The modes hear of each call that takes a socket, the process or a signal out of their sight. */
#include "wrappers.h"

#include <aio.h>
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "../local/linked.h"
#include "read.h"

int __dprintf_chk(int to, int flag, const char *format, ...);
int __vdprintf_chk(int to, int flag, const char *format, va_list list);
void __longjmp_chk(jmp_buf target, int value);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void expect_links_ended(wrapper_call *call, ...)
{
	const struct pair pair = linked_pair();
	va_list list;

	va_start(list, call);
	CHECK(call(list));
	va_end(list);
	CHECK(!exchange(pair));
	CHECK_OK(sys(SYS_setsockopt, pair.far, SOL_SOCKET, SO_RCVTIMEO,
		     (&(struct timeval){ 0, 1000 }), sizeof(struct timeval)));
	CHECK_FAILS(read(pair.far, &(char){ 0 }, 1), EAGAIN);
}

#define LIMIT_WRAPPER(name, expression)                         \
	DEFINE_CALL(name, name, #name, expression)              \
	TEST(name##_ends_links_that_could_not_be_polled, LOCAL) \
	{                                                       \
		expect_links_ended(call_##name);                \
	}

LIMIT_WRAPPER(setrlimit, !wrapper(RLIMIT_NOFILE, &(struct rlimit){ 0 }))
LIMIT_WRAPPER(setrlimit64, !wrapper(RLIMIT_NOFILE, &(struct rlimit64){ 0 }))
LIMIT_WRAPPER(prlimit, !wrapper(0, RLIMIT_NOFILE, &(struct rlimit){ 0 }, NULL))
LIMIT_WRAPPER(prlimit64, !wrapper(0, RLIMIT_NOFILE, &(struct rlimit64){ 0 }, NULL))

/* fdopen() would have released the socket already. */
static FILE *on_subject(FILE *opened)
{
	opened->_fileno = SUBJECT;
	return opened;
}

static bool releases_the_socket_under_a_command(wrapper_call *call)
{
	stream = popen("exit 0", "r");
	return releases_its_socket(call);
}

WRAPPER(close, releases_its_socket, !wrapper(SUBJECT))
WRAPPER(fclose, releases_its_socket, !wrapper(on_subject(stream)))
WRAPPER(pclose, releases_the_socket_under_a_command, !wrapper(on_subject(stream)))
WRAPPER(freopen, releases_its_socket, wrapper("/dev/null", "w", on_subject(stream)) == stream)
WRAPPER(freopen64, releases_its_socket, wrapper("/dev/null", "w", on_subject(stream)) == stream)
WRAPPER(close_range, releases_its_socket, !wrapper(SUBJECT, SUBJECT, 0))
WRAPPER(closefrom, releases_its_socket, (wrapper(SUBJECT), true))

static bool prints_after_the_queue(wrapper_call *call)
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

WRAPPER(shutdown, releases_its_socket_for_good, !wrapper(SUBJECT, SHUT_WR))
WRAPPER(fdopen, releases_its_socket_for_good, wrapper(SUBJECT, "w") != NULL)
WRAPPER(dprintf, prints_after_the_queue, wrapper(SUBJECT, FORMAT, ARGUMENTS) > 0)
WRAPPER(vdprintf, prints_after_the_queue, wrapper(SUBJECT, FORMAT, list) > 0)
WRAPPER(__dprintf_chk, prints_after_the_queue, wrapper(SUBJECT, 1, FORMAT, ARGUMENTS) > 0)
WRAPPER(__vdprintf_chk, prints_after_the_queue, wrapper(SUBJECT, 1, FORMAT, list) > 0)
WRAPPER(pwritev2, releases_its_socket_for_good, wrapper(SUBJECT, &one_byte, 1, -1, 0) == 1)
WRAPPER(pwritev64v2, releases_its_socket_for_good, wrapper(SUBJECT, &one_byte, 1, -1, 0) == 1)
WRAPPER(splice, releases_its_socket_for_good,
	wrapper(SUBJECT, NULL, pipe_ends[1], NULL, 1, 0) == -1 && errno == EAGAIN)
WRAPPER_AS(splice_into, splice, "splice", releases_its_socket_for_good,
	   sys(SYS_write, pipe_ends[1], "x", 1) == 1 &&
		   wrapper(pipe_ends[0], NULL, SUBJECT, NULL, 1, 0) == 1)
WRAPPER(connect, releases_its_socket_for_a_while,
	wrapper(SUBJECT, &no_address, sizeof(no_address)) == -1)
WRAPPER(bind, releases_its_socket_for_a_while,
	wrapper(SUBJECT, &no_address, sizeof(no_address)) == -1)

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
static bool flushes_before_detaching(wrapper_call *call)
{
	return flushes_and_ends_with(call, W_EXITCODE(0, 0));
}

static bool flushes_before_aborting(wrapper_call *call)
{
	return flushes_and_ends_with(call, SIGABRT);
}

WRAPPER(clone, releases_every_socket,
	exits_with_last_status(wrapper(return_last_status, child_stack + sizeof(child_stack),
				       SIGCHLD, NULL)))
WRAPPER(vfork, releases_every_socket, exits_with_last_status(VFORKED(wrapper())))
WRAPPER(daemon, flushes_before_detaching, !wrapper(1, 1) && sys(SYS_exit_group, 0))
WRAPPER(posix_spawn, releases_every_socket,
	!wrapper(&child, "/bin/sh", NULL, NULL, words, variables) && exits_with_last_status(child))
WRAPPER(posix_spawnp, releases_every_socket,
	!wrapper(&child, "sh", NULL, NULL, words, variables) && exits_with_last_status(child))
WRAPPER(system, releases_every_socket, wrapper("exit 42") == W_EXITCODE(LAST_STATUS, 0))
WRAPPER(popen, releases_every_socket, wrapper("exit 0", "r") != NULL)
WRAPPER(execve, flushes_before_the_end, wrapper("/bin/sh", words, variables))
WRAPPER(execv, flushes_before_the_end, inherits_variables() && wrapper("/bin/sh", words))
WRAPPER(execvp, flushes_before_the_end, inherits_variables() && wrapper("sh", words))
WRAPPER(execvpe, flushes_before_the_end, wrapper("sh", words, variables))
WRAPPER(execl, flushes_before_the_end, inherits_variables() && wrapper("/bin/sh", SHELL_WORDS))
WRAPPER(execle, flushes_before_the_end, wrapper("/bin/sh", SHELL_WORDS, variables))
WRAPPER(execlp, flushes_before_the_end, inherits_variables() && wrapper("sh", SHELL_WORDS))
WRAPPER(execveat, flushes_before_the_end, wrapper(AT_FDCWD, "/bin/sh", words, variables, 0))
WRAPPER(fexecve, flushes_before_the_end,
	wrapper((int)sys(SYS_openat, AT_FDCWD, "/bin/sh", O_RDONLY), words, variables))
WRAPPER(_exit, flushes_before_the_end, (wrapper(LAST_STATUS), false))
WRAPPER(_Exit, flushes_before_the_end, (wrapper(LAST_STATUS), false))
WRAPPER(quick_exit, flushes_before_the_end, (wrapper(LAST_STATUS), false))
WRAPPER(abort, flushes_before_aborting, (wrapper(), false))

static bool flushes_before_the_kill(wrapper_call *call)
{
	return flushes_and_ends_with(call, SIGKILL);
}

WRAPPER(raise, flushes_before_the_kill, wrapper(SIGKILL))
WRAPPER(kill, flushes_before_the_kill, wrapper(getpid(), SIGKILL))
WRAPPER(killpg, flushes_before_the_kill, !setpgid(0, 0) && wrapper(getpid(), SIGKILL))
WRAPPER(tgkill, flushes_before_the_kill, wrapper(getpid(), gettid(), SIGKILL))
WRAPPER(sigqueue, flushes_before_the_kill, wrapper(getpid(), SIGKILL, (union sigval){ 0 }))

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

READ_WRAPPER(mlockall, stops_the_copying, !wrapper(MCL_CURRENT | MCL_ONFAULT))
READ_WRAPPER(longjmp, stops_the_copying, jumps(wrapper))
READ_WRAPPER(siglongjmp, stops_the_copying, jumps(wrapper))
READ_WRAPPER(__longjmp_chk, stops_the_copying, jumps(wrapper))
READ_WRAPPER(setcontext, stops_the_copying, resumes(wrapper, NULL))
READ_WRAPPER(swapcontext, stops_the_copying, resumes(NULL, wrapper))
READ_WRAPPER(sigprocmask, stops_the_copying, wrapper(NO_SUCH_HOW, faults(), NULL) == -1)
READ_WRAPPER(pthread_sigmask, stops_the_copying, wrapper(NO_SUCH_HOW, faults(), NULL) == EINVAL)
READ_WRAPPER(sigset, hides_our_handler, wrapper(SIGSEGV, SIG_DFL) == programs_handler)
READ_WRAPPER(siginterrupt, stops_the_copying, !wrapper(SIGSEGV, 1))

DEFINE_CALL(pthread_setcanceltype, pthread_setcanceltype, "pthread_setcanceltype",
	    !wrapper(PTHREAD_CANCEL_ASYNCHRONOUS, NULL))

static struct event is_linked;

static void exchange_until_cancelled(void)
{
	const struct pair pair = linked_pair();
	int type;

	CHECK(invoke(call_pthread_setcanceltype, ARGUMENTS));
	exchange(pair);
	CHECK(!pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type) &&
	      type == PTHREAD_CANCEL_ASYNCHRONOUS);
	event_post(&is_linked);
	for (;;) {
		say(pair.near, "q");
		expect_text(pair.far, "q");
	}
}

/* A thread that ended with a lock held would leave its lanes, or hang the next. */
TEST(pthread_setcanceltype_keeps_cancellation_out_of_our_locks, LOCAL)
{
	event_init(&is_linked);
	for (int i = 0; i < 12; i++) {
		const pthread_t thread = start_thread(exchange_until_cancelled);

		event_wait(&is_linked);
		usleep(1000);
		CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL));
		CHECK_EQ(lanes_mapped(), 0);
	}
}

static void *libc_handle(void)
{
	return dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
}

/* For a descriptor that is not open. */
static struct aiocb job = { .aio_fildes = -1 };
static struct aiocb64 job64 = { .aio_fildes = -1 };

WRAPPER(dlopen, stands_aside, wrapper(LIBM_SO, RTLD_NOW | RTLD_DEEPBIND) != NULL)
WRAPPER(dlmopen, stands_aside, wrapper(LM_ID_NEWLM, LIBM_SO, RTLD_NOW) != NULL)
WRAPPER(dlsym, stands_aside, wrapper(libc_handle(), "close") != close)
WRAPPER(dlvsym, stands_aside, (wrapper(libc_handle(), "__write", "none"), true))
WRAPPER(aio_read, stands_aside, !wrapper(&job))
WRAPPER(aio_read64, stands_aside, !wrapper(&job64))
WRAPPER(aio_write, stands_aside, !wrapper(&job))
WRAPPER(aio_write64, stands_aside, !wrapper(&job64))
WRAPPER(aio_fsync, stands_aside, wrapper(O_SYNC, &job) == -1 && errno == EBADF)
WRAPPER(aio_fsync64, stands_aside, wrapper(O_SYNC, &job64) == -1 && errno == EBADF)
WRAPPER(lio_listio, stands_aside, !wrapper(LIO_WAIT, &(struct aiocb *){ NULL }, 1, NULL))
WRAPPER(lio_listio64, stands_aside, !wrapper(LIO_WAIT, &(struct aiocb64 *){ NULL }, 1, NULL))

/* The first would be libc's if the loader took our wrapper for its caller. */
TEST(other_lookups_of_symbols_leave_the_modes_on, IO("batch"))
{
	CHECK(dlsym(RTLD_NEXT, "write") == write && dlsym(RTLD_DEFAULT, "write") == write);
	CHECK(dlsym(dlopen(NULL, RTLD_NOW), "write") == write && dlsym(libc_handle(), "strlen"));
	CHECK(dlmopen(LM_ID_BASE, LIBM_SO, RTLD_NOW) && !dlerror());
	start_queued();
}

FOR_EACH_ANNOUNCED(HAS_TEST)

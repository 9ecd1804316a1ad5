// SPDX-License-Identifier: MIT
/* Each call that may block or print sends the queue first, and gets all of its arguments. */
#include "wrappers.h"

#include <err.h>
#include <error.h>
#include <mqueue.h>
#include <netdb.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/time.h>
#include <syslog.h>
#include <wchar.h>

#include "cond.h"

void __syslog_chk(int priority, int flag, const char *format, ...);
void __vsyslog_chk(int priority, int flag, const char *format, va_list list);
int __fprintf_chk(FILE *to, int flag, const char *format, ...);
int __vfprintf_chk(FILE *to, int flag, const char *format, va_list list);
int __printf_chk(int flag, const char *format, ...);
int __vprintf_chk(int flag, const char *format, va_list list);
int __fwprintf_chk(FILE *to, int flag, const wchar_t *format, ...);
int __wprintf_chk(int flag, const wchar_t *format, ...);
wint_t __woverflow(FILE *to, wint_t character);

static void ignore(int number)
{
	(void)number;
}

/* It repeats, in case the first comes too soon. */
static bool set_timer(long microseconds)
{
	const struct timeval time = { 0, microseconds };

	signal(SIGALRM, ignore);
	return !setitimer(ITIMER_REAL, &(struct itimerval){ time, time }, NULL);
}

static const sigset_t *pending_signal(void)
{
	static sigset_t set;

	signal(SIGUSR1, ignore);
	sigaddset(&set, SIGUSR1);
	CHECK_OK(sys(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, sizeof(uint64_t)));
	CHECK_OK(sys(SYS_kill, getpid(), SIGUSR1));
	return &set;
}

static void do_nothing(void)
{
}

static sem_t *posted_semaphore(void)
{
	static sem_t semaphore;

	CHECK_OK(sem_init(&semaphore, 0, 1));
	return &semaphore;
}

static int posted_eventfd(void)
{
	return (int)sys(SYS_eventfd2, 1, 0);
}

/* The mask drops the message, so it never reaches the machine's log. */
static int masked_priority(void)
{
	setlogmask(LOG_MASK(LOG_EMERG));
	return LOG_DEBUG;
}

static const struct addrinfo numeric = { .ai_flags = AI_NUMERICHOST, .ai_family = AF_INET };

HOOK(sleep, flushes, !hook(0))
HOOK(usleep, flushes, !hook(1))
HOOK(nanosleep, flushes, !hook(&no_time, NULL))
HOOK(clock_nanosleep, flushes, !hook(CLOCK_MONOTONIC, 0, &no_time, NULL))
HOOK(pause, flushes, set_timer(10000) && hook() == -1 && errno == EINTR && set_timer(0))
HOOK(sigsuspend, flushes, pending_signal() && hook(&(sigset_t){ 0 }) == -1 && errno == EINTR)
HOOK(sigwait, flushes, !hook(pending_signal(), &(int){ 0 }))
HOOK(sigwaitinfo, flushes, hook(pending_signal(), NULL) == SIGUSR1)
HOOK(sigtimedwait, flushes, hook(pending_signal(), NULL, &no_time) == SIGUSR1)
HOOK(wait, flushes, hook(NULL) == -1 && errno == ECHILD)
HOOK(waitpid, flushes, hook(-1, NULL, 0) == -1 && errno == ECHILD)
HOOK(waitid, flushes, hook(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED) == -1 && errno == ECHILD)
HOOK(wait4, flushes, hook(-1, NULL, 0, NULL) == -1 && errno == ECHILD)
HOOK(flock, flushes, !hook(file, LOCK_EX))
HOOK(lockf, flushes, !hook(file, F_LOCK, 1))
HOOK(lockf64, flushes, !hook(file, F_LOCK, 1))
HOOK(pthread_join, flushes, !hook(start_thread(do_nothing), NULL))
HOOK(pthread_cond_wait, flushes, !hook(signalled_by(pthread_cond_signal), &mutex))
HOOK(pthread_cond_timedwait, flushes, hook(&condition, locked_mutex(), &no_time) == ETIMEDOUT)
HOOK(pthread_cond_clockwait, flushes,
     hook(&condition, locked_mutex(), CLOCK_MONOTONIC, &no_time) == ETIMEDOUT)
HOOK(sem_wait, flushes, !hook(posted_semaphore()))
HOOK(sem_timedwait, flushes, !hook(posted_semaphore(), &no_time))
HOOK(getaddrinfo, flushes, !hook("127.0.0.1", NULL, &numeric, &(struct addrinfo *){ NULL }))
HOOK(eventfd_read, flushes, !hook(posted_eventfd(), &(eventfd_t){ 0 }))
HOOK(eventfd_write, flushes, !hook(posted_eventfd(), 1))
HOOK(tee, flushes, hook(file, pipe_ends[1], 1, 0) == -1 && errno == EINVAL)
HOOK(vmsplice, flushes, hook(pipe_ends[1], &(struct iovec){ "x", 1 }, 1, 0) == 1)
HOOK(sockatmark, flushes, hook(file) == -1)

/* These fail, because a real queue or semaphore could outlive the test. */
HOOK(mq_send, flushes, hook(-1, "x", 1, 0) == -1)
HOOK(mq_timedsend, flushes, hook(-1, "x", 1, 0, &no_time) == -1)
HOOK(msgsnd, flushes, hook(-1, &(long){ 1 }, 0, 0) == -1)
HOOK(semop, flushes, hook(-1, &(struct sembuf){ 0 }, 1) == -1)
HOOK(semtimedop, flushes, hook(-1, &(struct sembuf){ 0 }, 1, &no_time) == -1)

HOOK(syslog, flushes, (hook(masked_priority(), FORMAT, ARGUMENTS), true))
HOOK(vsyslog, flushes, (hook(masked_priority(), FORMAT, list), true))
HOOK(__syslog_chk, flushes, (hook(masked_priority(), 1, FORMAT, ARGUMENTS), true))
HOOK(__vsyslog_chk, flushes, (hook(masked_priority(), 1, FORMAT, list), true))

static const char *expected_text;

static bool prints(const char *text)
{
	expected_text = text;
	errno = EPERM;
	return true;
}

/* The streams that the call does not name are regular files, which would cause no flush. */
static bool flushes_and_prints_to(FILE **standard, hook_call *call)
{
	char text[256] = "";

	stdout = stderr = fdopen(file, "w");
	*standard = stream;
	program_invocation_name = program_invocation_short_name = "name";
	if (!flushes(call))
		return false;
	CHECK(!fflush(stream) && read(pipe_ends[0], text, sizeof(text) - 1) > 0);
	CHECK_EQ(strcmp(text, expected_text), 0);
	return true;
}

static bool flushes_and_prints(hook_call *call)
{
	return flushes_and_prints_to(&stream, call);
}

static bool flushes_for_stdout(hook_call *call)
{
	return flushes_and_prints_to(&stdout, call);
}

static bool flushes_for_stderr(hook_call *call)
{
	return flushes_and_prints_to(&stderr, call);
}

#define WARNING "name: " FORMATTED
#define REASON ": Operation not permitted\n"

HOOK(perror, flushes_for_stderr, prints("x" REASON) && (hook("x"), true))
HOOK(warn, flushes_for_stderr, prints(WARNING REASON) && (hook(FORMAT, ARGUMENTS), true))
HOOK(warnx, flushes_for_stderr, prints(WARNING "\n") && (hook(FORMAT, ARGUMENTS), true))
HOOK(vwarn, flushes_for_stderr, prints(WARNING REASON) && (hook(FORMAT, list), true))
HOOK(vwarnx, flushes_for_stderr, prints(WARNING "\n") && (hook(FORMAT, list), true))
HOOK(error, flushes_for_stderr, prints(WARNING REASON) && (hook(0, EPERM, FORMAT, ARGUMENTS), true))

FOR_EACH_FLUSHING(HAS_TEST)

/* By a function that has no hook. */
static FILE *buffered(void)
{
	CHECK_EQ(putw(0x78787878, stream), 0);
	return stream;
}

#define PUTS_X(call) (prints("x") && (call) == 'x')
#define FORMATS(call) (prints(FORMATTED) && (call) == sizeof(FORMATTED) - 1)

HOOK(fflush, flushes_and_prints, prints("xxxx") && !hook(buffered()))
HOOK(fflush_unlocked, flushes_and_prints, prints("xxxx") && !hook(buffered()))
HOOK_AS(fflush_of_all, fflush, "fflush", flushes, !hook(NULL))
HOOK(__overflow, flushes_and_prints, PUTS_X(hook(stream, 'x')))
HOOK(__woverflow, flushes_and_prints, PUTS_X(hook(stream, L'x')))
HOOK(fwrite, flushes_and_prints, prints("abcdef") && hook("abcdef", 2, 3, stream) == 3)
HOOK(fwrite_unlocked, flushes_and_prints, prints("abcdef") && hook("abcdef", 2, 3, stream) == 3)
HOOK(fputs, flushes_and_prints, prints("text") && hook("text", stream) >= 0)
HOOK(fputs_unlocked, flushes_and_prints, prints("text") && hook("text", stream) >= 0)
HOOK(fputc, flushes_and_prints, PUTS_X(hook('x', stream)))
HOOK(fputc_unlocked, flushes_and_prints, PUTS_X(hook('x', stream)))
HOOK(putc, flushes_and_prints, PUTS_X(hook('x', stream)))
HOOK(putc_unlocked, flushes_and_prints, PUTS_X(hook('x', stream)))
HOOK(fprintf, flushes_and_prints, FORMATS(hook(stream, FORMAT, ARGUMENTS)))
HOOK(vfprintf, flushes_and_prints, FORMATS(hook(stream, FORMAT, list)))
HOOK(__fprintf_chk, flushes_and_prints, FORMATS(hook(stream, 1, FORMAT, ARGUMENTS)))
HOOK(__vfprintf_chk, flushes_and_prints, FORMATS(hook(stream, 1, FORMAT, list)))
HOOK(printf, flushes_for_stdout, FORMATS(hook(FORMAT, ARGUMENTS)))
HOOK(vprintf, flushes_for_stdout, FORMATS(hook(FORMAT, list)))
HOOK(__printf_chk, flushes_for_stdout, FORMATS(hook(1, FORMAT, ARGUMENTS)))
HOOK(__vprintf_chk, flushes_for_stdout, FORMATS(hook(1, FORMAT, list)))
HOOK(puts, flushes_for_stdout, prints("text\n") && hook("text") >= 0)
HOOK(putchar, flushes_for_stdout, PUTS_X(hook('x')))
HOOK(putchar_unlocked, flushes_for_stdout, PUTS_X(hook('x')))
HOOK(fputwc, flushes_and_prints, PUTS_X(hook(L'x', stream)))
HOOK(putwc, flushes_and_prints, PUTS_X(hook(L'x', stream)))
HOOK(fputws, flushes_and_prints, prints("text") && hook(L"text", stream) >= 0)
HOOK(fwprintf, flushes_and_prints, FORMATS(hook(stream, L"" FORMAT, ARGUMENTS)))
HOOK(__fwprintf_chk, flushes_and_prints, FORMATS(hook(stream, 1, L"" FORMAT, ARGUMENTS)))
HOOK(wprintf, flushes_for_stdout, FORMATS(hook(L"" FORMAT, ARGUMENTS)))
HOOK(__wprintf_chk, flushes_for_stdout, FORMATS(hook(1, L"" FORMAT, ARGUMENTS)))

FOR_EACH_PRINTING(HAS_TEST)

TEST(printing_to_a_regular_file_or_to_memory_does_not_flush, IO("batch"))
{
	FILE *log = tmpfile(), *memory = fmemopen(NULL, 64, "w");
	struct spy_cell *cell;

	start_queued();
	cell = spy_begin();
	CHECK(fputs("text", log) >= 0 && !fflush(log) && fputs("text", memory) >= 0);
	spy_end(cell);
	CHECK(!spy_count(cell, SYS_io_uring_enter));
}

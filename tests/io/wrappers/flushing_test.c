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

WRAPPER(sleep, flushes, !wrapper(0))
WRAPPER(usleep, flushes, !wrapper(1))
WRAPPER(nanosleep, flushes, !wrapper(&no_time, NULL))
WRAPPER(clock_nanosleep, flushes, !wrapper(CLOCK_MONOTONIC, 0, &no_time, NULL))
WRAPPER(pause, flushes, set_timer(10000) && wrapper() == -1 && errno == EINTR && set_timer(0))
WRAPPER(sigsuspend, flushes, pending_signal() && wrapper(&(sigset_t){ 0 }) == -1 && errno == EINTR)
WRAPPER(sigwait, flushes, !wrapper(pending_signal(), &(int){ 0 }))
WRAPPER(sigwaitinfo, flushes, wrapper(pending_signal(), NULL) == SIGUSR1)
WRAPPER(sigtimedwait, flushes, wrapper(pending_signal(), NULL, &no_time) == SIGUSR1)
WRAPPER(wait, flushes, wrapper(NULL) == -1 && errno == ECHILD)
WRAPPER(waitpid, flushes, wrapper(-1, NULL, 0) == -1 && errno == ECHILD)
WRAPPER(waitid, flushes, wrapper(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED) == -1 && errno == ECHILD)
WRAPPER(wait4, flushes, wrapper(-1, NULL, 0, NULL) == -1 && errno == ECHILD)
WRAPPER(flock, flushes, !wrapper(file, LOCK_EX))
WRAPPER(lockf, flushes, !wrapper(file, F_LOCK, 1))
WRAPPER(lockf64, flushes, !wrapper(file, F_LOCK, 1))
WRAPPER(pthread_join, flushes, !wrapper(start_thread(do_nothing), NULL))
WRAPPER(pthread_cond_wait, flushes, !wrapper(signalled_by(pthread_cond_signal), &mutex))
WRAPPER(pthread_cond_timedwait, flushes, wrapper(&condition, locked_mutex(), &no_time) == ETIMEDOUT)
WRAPPER(pthread_cond_clockwait, flushes,
	wrapper(&condition, locked_mutex(), CLOCK_MONOTONIC, &no_time) == ETIMEDOUT)
WRAPPER(sem_wait, flushes, !wrapper(posted_semaphore()))
WRAPPER(sem_timedwait, flushes, !wrapper(posted_semaphore(), &no_time))
WRAPPER(getaddrinfo, flushes, !wrapper("127.0.0.1", NULL, &numeric, &(struct addrinfo *){ NULL }))
WRAPPER(eventfd_read, flushes, !wrapper(posted_eventfd(), &(eventfd_t){ 0 }))
WRAPPER(eventfd_write, flushes, !wrapper(posted_eventfd(), 1))
WRAPPER(tee, flushes, wrapper(file, pipe_ends[1], 1, 0) == -1 && errno == EINVAL)
WRAPPER(vmsplice, flushes, wrapper(pipe_ends[1], &(struct iovec){ "x", 1 }, 1, 0) == 1)
WRAPPER(sockatmark, flushes, wrapper(file) == -1)

/* These fail, because a real queue or semaphore could outlive the test. */
WRAPPER(mq_send, flushes, wrapper(-1, "x", 1, 0) == -1)
WRAPPER(mq_timedsend, flushes, wrapper(-1, "x", 1, 0, &no_time) == -1)
WRAPPER(msgsnd, flushes, wrapper(-1, &(long){ 1 }, 0, 0) == -1)
WRAPPER(semop, flushes, wrapper(-1, &(struct sembuf){ 0 }, 1) == -1)
WRAPPER(semtimedop, flushes, wrapper(-1, &(struct sembuf){ 0 }, 1, &no_time) == -1)

WRAPPER(syslog, flushes, (wrapper(masked_priority(), FORMAT, ARGUMENTS), true))
WRAPPER(vsyslog, flushes, (wrapper(masked_priority(), FORMAT, list), true))
WRAPPER(__syslog_chk, flushes, (wrapper(masked_priority(), 1, FORMAT, ARGUMENTS), true))
WRAPPER(__vsyslog_chk, flushes, (wrapper(masked_priority(), 1, FORMAT, list), true))

static const char *expected_text;

static bool prints(const char *text)
{
	expected_text = text;
	errno = EPERM;
	return true;
}

/* The streams that the call does not name are regular files, which would cause no flush. */
static bool flushes_and_prints_to(FILE **standard, wrapper_call *call)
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

static bool flushes_and_prints(wrapper_call *call)
{
	return flushes_and_prints_to(&stream, call);
}

static bool flushes_for_stdout(wrapper_call *call)
{
	return flushes_and_prints_to(&stdout, call);
}

static bool flushes_for_stderr(wrapper_call *call)
{
	return flushes_and_prints_to(&stderr, call);
}

#define WARNING "name: " FORMATTED
#define REASON ": Operation not permitted\n"

WRAPPER(perror, flushes_for_stderr, prints("x" REASON) && (wrapper("x"), true))
WRAPPER(warn, flushes_for_stderr, prints(WARNING REASON) && (wrapper(FORMAT, ARGUMENTS), true))
WRAPPER(warnx, flushes_for_stderr, prints(WARNING "\n") && (wrapper(FORMAT, ARGUMENTS), true))
WRAPPER(vwarn, flushes_for_stderr, prints(WARNING REASON) && (wrapper(FORMAT, list), true))
WRAPPER(vwarnx, flushes_for_stderr, prints(WARNING "\n") && (wrapper(FORMAT, list), true))
WRAPPER(error, flushes_for_stderr,
	prints(WARNING REASON) && (wrapper(0, EPERM, FORMAT, ARGUMENTS), true))

FOR_EACH_FLUSHING(HAS_TEST)

/* By a function that has no wrapper. */
static FILE *buffered(void)
{
	CHECK_EQ(putw(0x78787878, stream), 0);
	return stream;
}

#define PUTS_X(call) (prints("x") && (call) == 'x')
#define FORMATS(call) (prints(FORMATTED) && (call) == sizeof(FORMATTED) - 1)

WRAPPER(fflush, flushes_and_prints, prints("xxxx") && !wrapper(buffered()))
WRAPPER(fflush_unlocked, flushes_and_prints, prints("xxxx") && !wrapper(buffered()))
WRAPPER_AS(fflush_of_all, fflush, "fflush", flushes, !wrapper(NULL))
WRAPPER(__overflow, flushes_and_prints, PUTS_X(wrapper(stream, 'x')))
WRAPPER(__woverflow, flushes_and_prints, PUTS_X(wrapper(stream, L'x')))
WRAPPER(fwrite, flushes_and_prints, prints("abcdef") && wrapper("abcdef", 2, 3, stream) == 3)
WRAPPER(fwrite_unlocked, flushes_and_prints,
	prints("abcdef") && wrapper("abcdef", 2, 3, stream) == 3)
WRAPPER(fputs, flushes_and_prints, prints("text") && wrapper("text", stream) >= 0)
WRAPPER(fputs_unlocked, flushes_and_prints, prints("text") && wrapper("text", stream) >= 0)
WRAPPER(fputc, flushes_and_prints, PUTS_X(wrapper('x', stream)))
WRAPPER(fputc_unlocked, flushes_and_prints, PUTS_X(wrapper('x', stream)))
WRAPPER(putc, flushes_and_prints, PUTS_X(wrapper('x', stream)))
WRAPPER(putc_unlocked, flushes_and_prints, PUTS_X(wrapper('x', stream)))
WRAPPER(fprintf, flushes_and_prints, FORMATS(wrapper(stream, FORMAT, ARGUMENTS)))
WRAPPER(vfprintf, flushes_and_prints, FORMATS(wrapper(stream, FORMAT, list)))
WRAPPER(__fprintf_chk, flushes_and_prints, FORMATS(wrapper(stream, 1, FORMAT, ARGUMENTS)))
WRAPPER(__vfprintf_chk, flushes_and_prints, FORMATS(wrapper(stream, 1, FORMAT, list)))
WRAPPER(printf, flushes_for_stdout, FORMATS(wrapper(FORMAT, ARGUMENTS)))
WRAPPER(vprintf, flushes_for_stdout, FORMATS(wrapper(FORMAT, list)))
WRAPPER(__printf_chk, flushes_for_stdout, FORMATS(wrapper(1, FORMAT, ARGUMENTS)))
WRAPPER(__vprintf_chk, flushes_for_stdout, FORMATS(wrapper(1, FORMAT, list)))
WRAPPER(puts, flushes_for_stdout, prints("text\n") && wrapper("text") >= 0)
WRAPPER(putchar, flushes_for_stdout, PUTS_X(wrapper('x')))
WRAPPER(putchar_unlocked, flushes_for_stdout, PUTS_X(wrapper('x')))
WRAPPER(fputwc, flushes_and_prints, PUTS_X(wrapper(L'x', stream)))
WRAPPER(putwc, flushes_and_prints, PUTS_X(wrapper(L'x', stream)))
WRAPPER(fputws, flushes_and_prints, prints("text") && wrapper(L"text", stream) >= 0)
WRAPPER(fwprintf, flushes_and_prints, FORMATS(wrapper(stream, L"" FORMAT, ARGUMENTS)))
WRAPPER(__fwprintf_chk, flushes_and_prints, FORMATS(wrapper(stream, 1, L"" FORMAT, ARGUMENTS)))
WRAPPER(wprintf, flushes_for_stdout, FORMATS(wrapper(L"" FORMAT, ARGUMENTS)))
WRAPPER(__wprintf_chk, flushes_for_stdout, FORMATS(wrapper(1, L"" FORMAT, ARGUMENTS)))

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

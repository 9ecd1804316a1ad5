// SPDX-License-Identifier: MIT
/* Hooks see and change syscalls, and nothing else about the program changes. */
#include <ctype.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "../support/test.h"
#include "fixtures/probe.h"
#include "machine.h"

#define HOOKED(options) \
	"LD_PRELOAD= bysyscall run " options " --hook $BUILD/tests/raw/fixtures/probe.so --"
#define TEST_BOTH_WAYS(name)                                                  \
	static void body_of_##name(void);                                     \
	TEST(name, .start = STOPPED, .prefix = HOOKED(""))                    \
	{                                                                     \
		body_of_##name();                                             \
	}                                                                     \
	TEST(name##_strictly, .start = STOPPED, .prefix = HOOKED("--strict")) \
	{                                                                     \
		body_of_##name();                                             \
	}                                                                     \
	static void body_of_##name(void)

/* The parentheses get past test.h's macro, to the inline instruction. */
#define inline_sum(number) (arch_syscall)(number, 1, 2, 3, 4, 5, 27)

static void expect_hooked(void)
{
	CHECK_EQ(inline_sum(PROBE_SUM), 42);
	CHECK_EQ(inline_sum(PROBE_SUM_BY_LIBC), 42);
	CHECK_EQ(syscall(PROBE_SUM, 1, 1, 1, 1, 1, 1L), 6);
}

TEST_BOTH_WAYS(a_hook_answers_changes_and_sees_results)
{
	long reads = syscall(PROBE_READS);

	expect_hooked();
	umask(0);
	CHECK_EQ(syscall(PROBE_REDIRECT), 0);
	CHECK_EQ(umask(0), 027);
	CHECK_EQ(inline_sum(PROBE_DOUBLED), -2 * ENOSYS);
	CHECK_EQ(inline_sum(PROBE_PASSED), -ENOSYS);
	/* The loader has read libc's header. */
	CHECK(reads > 0);
	CHECK(read(-1, &reads, 0) == -1 && errno == EBADF);
	CHECK_EQ(syscall(PROBE_READS), reads + 1);
}

static void expect_machine_preserved(unsigned int *seed)
{
	struct machine in, out;

	for (long number = PROBE_SUM; number <= PROBE_PASSED; number++) {
		for (size_t i = 0; i < sizeof(in); i++)
			((char *)&in)[i] = (char)rand_r(seed);
		in.flags = FLAGS_FROM(in.flags);
		out = in;
		out.flags = out.arguments[1] = 0;
		out.vectors[0][0] = 0;
		CHECK_EQ(with_machine(number, &in, &out, HAS_WIDE_VECTORS) == -ENOSYS,
			 number == PROBE_PASSED);
		CHECK_EQ(memcmp(&in, &out, sizeof(in)), 0);
	}
}

static volatile sig_atomic_t signals;

static void interrupt_often(int signal)
{
	const struct sigaction action = { .sa_handler = interrupt_often, .sa_flags = SA_RESTART };

	expect_hooked();
	sigaction(signal, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 + signals++ % 300 },
		  NULL);
}

TEST_BOTH_WAYS(registers_flags_and_red_zone_are_preserved_even_under_signals)
{
	unsigned int seed = test_seed();

	interrupt_often(SIGALRM);
	while (signals < 1000)
		expect_machine_preserved(&seed);
}

TEST_BOTH_WAYS(every_kind_of_child_is_hooked)
{
	finish(start_fork(expect_hooked));
	finish(start_vfork(expect_hooked));
	finish(start_clone(expect_hooked, 0));
	finish(start_clone(expect_hooked, CLONE_VM));
	finish_thread(start_thread(expect_hooked));
	CHECK_EQ(system("exit 0"), 0);
	expect_hooked();
}

static void hook_and_fork_often(void)
{
	for (int i = 0; i < 1000; i++) {
		expect_hooked();
		if (i % 100 == 0)
			finish(start_fork(expect_hooked));
	}
}

static void run_threads(task_body *body)
{
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(body);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		finish_thread(threads[i]);
}

TEST_BOTH_WAYS(hooks_use_libc_while_threads_fork)
{
	run_threads(hook_and_fork_often);
}

static void load_and_unload(void)
{
	for (int i = 0; i < 100; i++) {
		void *plugin = dlopen("$ORIGIN/fixtures/plugin.so", RTLD_NOW);

		CHECK(plugin);
		CHECK_EQ(((long (*)(void))dlsym(plugin, "ask"))(), 42);
		CHECK_EQ(dlclose(plugin), 0);
	}
}

TEST_BOTH_WAYS(libraries_come_and_go_among_threads)
{
	run_threads(load_and_unload);
}

static struct event data;
static volatile pid_t reader;
static volatile bool cleaned;

static void wait_until_reading(void)
{
	char path[64], text[8] = "";

	while (!isdigit(*text) || strtol(text, NULL, 10) != SYS_read) {
		int fd;

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", reader);
		fd = open(path, O_RDONLY);
		sys(SYS_read, fd, text, sizeof(text) - 1);
		close(fd);
	}
}

static void note_cleaning(const int *unused)
{
	(void)unused;
	cleaned = true;
}

static void read_a_byte(void)
{
	__attribute__((cleanup(note_cleaning), unused)) int guard = 0;
	char byte;

	reader = gettid();
	while (read(data.pipe[0], &byte, 1) != 1)
		CHECK(errno == EINTR && signals++ == 1);
}

static pthread_t start_blocked_reader(void)
{
	pthread_t thread;

	event_init(&data);
	reader = signals = 0;
	thread = start_thread(read_a_byte);
	wait_until_reading();
	return thread;
}

static void count_signal(int signal)
{
	(void)signal;
	signals++;
}

TEST_BOTH_WAYS(blocked_calls_are_restarted_or_interrupted)
{
	for (int restart = 0; restart < 2; restart++) {
		struct sigaction action = { .sa_handler = count_signal,
					    .sa_flags = restart * SA_RESTART };
		long reads = syscall(PROBE_READS);
		pthread_t thread;

		sigfillset(&action.sa_mask);
		sigaction(SIGUSR1, &action, NULL);
		thread = start_blocked_reader();
		pthread_kill(thread, SIGUSR1);
		while (!signals)
			sched_yield();
		event_post(&data);
		finish_thread(thread);
		CHECK_EQ(signals, 2 - restart);
		CHECK_THAT(syscall(PROBE_READS), >=, reads + 2 - restart);
		CHECK(!sigaction(SIGUSR1, NULL, &action) && action.sa_handler == count_signal);
	}
}

TEST_BOTH_WAYS(cancellation_unwinds_from_a_watched_call)
{
	pthread_t thread = start_blocked_reader();
	void *result;

	pthread_cancel(thread);
	pthread_join(thread, &result);
	CHECK(result == PTHREAD_CANCELED && cleaned);
}

TEST_BOTH_WAYS(exec_is_followed_with_an_empty_environment_and_leaves_no_trace)
{
	char own[256] = "";
	sigset_t set;

	expect_hooked();
	CHECK_OK(readlink("/proc/self/exe", own, sizeof(own) - 1));
	CHECK(strstr(own, "/hook_test"));
	CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
	CHECK(!sigpending(&set) && sigisemptyset(&set));
	sigprocmask(SIG_BLOCK, NULL, &set);
	CHECK(sigismember(&set, SIGCHLD) == !!exec_stage() && !sigismember(&set, SIGTERM));

	close(creat(SCRATCH "/not-a-program", 0755));
	CHECK(execl(SCRATCH "/not-a-program", "x", NULL) == -1 && errno == ENOEXEC);
	CHECK(waitpid(-1, NULL, __WALL | WNOHANG) == -1 && errno == ECHILD);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if (!exec_stage()) {
		clearenv();
		exec_next_stage();
	}
	if (exec_stage() == 1)
		finish_thread(start_thread(exec_next_stage));
}

static void install_another_handler(void)
{
	signal(SIGUSR1, exit);
}

static void use_libc_hook_with_locals(int signal)
{
	volatile char locals[256];

	for (size_t i = 0; i < sizeof(locals); i++)
		locals[i] = (char)signal;
	expect_hooked();
	for (size_t i = 0; i < sizeof(locals); i++)
		CHECK_EQ(locals[i], signal);
	signals++;
}

TEST_BOTH_WAYS(a_handler_keeps_its_signal_stack_and_outlives_a_vfork_childs)
{
	static char stack[65536];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = use_libc_hook_with_locals,
				       .sa_flags = SA_ONSTACK },
		  NULL);
	finish(start_vfork(install_another_handler));
	raise(SIGUSR1);
	CHECK_EQ(signals, 1);
}

static void dereference_null(void)
{
	static int *volatile nothing;

	signals = *nothing; /* NOLINT(clang-analyzer-core.NullDereference) */
}

TEST_BOTH_WAYS(null_still_faults)
{
	int status;

	waitpid(start_fork(dereference_null), &status, 0);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

/* Data that reads as a syscall, both inside and after a function. */
__asm__(".text; .type holder, @function; holder: .cfi_startproc; " JUMP " 1f\n"
	"data_inside: " SUM_AS_BYTES "1: ret; .cfi_endproc\n"
	"data_after: " SUM_AS_BYTES "ret");
__attribute__((visibility("hidden"))) extern const char data_inside[], data_after[];

TEST_BOTH_WAYS(data_in_text_is_left_alone)
{
	CHECK_EQ(memcmp(data_inside, SUM_AS_STRING, sizeof(SUM_AS_STRING) - 1), 0);
	CHECK_EQ(memcmp(data_after, SUM_AS_STRING, sizeof(SUM_AS_STRING) - 1), 0);
}

TEST(generated_code_escapes_the_patcher, .start = STOPPED, .prefix = HOOKED(""))
{
	CHECK_EQ(sys(PROBE_SUM, 40, 2), -ENOSYS);
}

static void expect_the_net(void)
{
	sigset_t all;

	CHECK_EQ(sys(PROBE_SUM, 40, 2), 42);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	CHECK_EQ(sys(PROBE_SUM_BY_LIBC, 40, 2), 42);
}

TEST(but_not_the_net, .start = STOPPED, .prefix = HOOKED("--strict"))
{
	signal(SIGSYS, count_signal);
	raise(SIGSYS);
	CHECK_EQ(signals, 1);
	expect_the_net();
	finish(start_inline_fork(expect_the_net, 0));
	finish(start_vfork(expect_the_net));
	finish(start_clone(expect_the_net, CLONE_VM));
	finish_thread(start_thread(expect_the_net));
}

// SPDX-License-Identifier: MIT
/* getrandom() goes to the vDSO, and no two calls anywhere get the same bytes. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <sys/random.h>
#include <sys/time.h>

#include "../support/test.h"

#define DRAWS 20000
#define MOST_VALUES (16 * DRAWS)
#define FAKE_ERROR 99

static struct {
	size_t count;
	uint64_t values[MOST_VALUES];
} * drawn;

static bool libc_does_it(void)
{
	return strverscmp(gnu_get_libc_version(), "2.41") >= 0;
}

static uint64_t draw(unsigned int way)
{
	uint64_t value = 0;

	if (way % 3 == 0)
		CHECK_EQ(getrandom(&value, sizeof(value), way % 2 ? GRND_NONBLOCK : 0),
			 sizeof(value));
	else if (way % 3 == 1)
		CHECK_EQ(getentropy(&value, sizeof(value)), 0);
	else
		CHECK_EQ(syscall(SYS_getrandom, &value, sizeof(value), 0), sizeof(value));
	return value;
}

/* The kernel reseeds each state now and then. */
static unsigned int syscalls_of_many_draws(void)
{
	struct spy_cell *spy;

	for (int i = 0; i < 5000; i++)
		draw(i);
	spy = spy_begin();
	for (int i = 0; i < 3000; i++)
		draw(i);
	return spy_end(spy);
}

static void expect_served(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

	if (!vdso || !dlsym(vdso, ARCH_VDSO_GETRANDOM))
		skip("the kernel has no getrandom in its vDSO");
	/* A preempted hook revokes the slot for a while. */
	for (int tries = 0; syscalls_of_many_draws() >= 10; tries++)
		CHECK_THAT(tries, <, 20);
}

TEST(it_is_left_to_the_kernel_without_a_daemon, .start = STOPPED)
{
	CHECK_THAT(syscalls_of_many_draws(), >=, libc_does_it() ? 1000 : 3000);
}

/* That rules out a restored checkpoint, whose states are a copy. */
TEST(it_is_left_to_the_kernel_once_the_slot_is_gone)
{
	expect_served();
	daemon_command("stop");
	CHECK_THAT(syscalls_of_many_draws(), >=, libc_does_it() ? 1000 : 3000);
	daemon_command("--hooks $HOOKS --calls pid");
	expect_served();
}

TEST(threads_and_children_are_served)
{
	expect_served();
	finish(start_fork(expect_served));
	finish_thread(start_thread(expect_served));
}

TEST(it_can_be_left_out, .prefix = "BYSYSCALL_CALLS=pid")
{
	CHECK_THAT(syscalls_of_many_draws(), >=, libc_does_it() ? 1000 : 3000);
}

TEST(it_can_be_named, .prefix = "BYSYSCALL_CALLS=Random")
{
	expect_served();
}

static void record(int way)
{
	const size_t index = __atomic_fetch_add(&drawn->count, 1, __ATOMIC_RELAXED);

	CHECK_THAT(index, <, MOST_VALUES);
	drawn->values[index] = draw(way);
}

static void record_many(void)
{
	for (int i = 0; i < DRAWS; i++)
		record(i);
}

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

static void expect_no_repeats(void)
{
	qsort(drawn->values, drawn->count, sizeof(uint64_t), compare);
	for (size_t i = 1; i < drawn->count; i++)
		CHECK(drawn->values[i] != drawn->values[i - 1]);
}

TEST(no_bytes_repeat_across_forks_threads_shared_tls_and_signals)
{
	pid_t children[3];
	pthread_t thread;

	drawn = mmap(NULL, sizeof(*drawn), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	expect_served();
	children[0] = start_fork(record_many);
	children[1] = start_inline_fork(record_many, 0);
	children[2] = start_clone(record_many, CLONE_VM);
	thread = start_thread(record_many);
	signal(SIGPROF, record);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	record_many();
	finish(start_vfork(record_many));
	record_many();
	signal(SIGPROF, SIG_IGN);
	finish_thread(thread);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		finish(children[i]);
	CHECK_THAT(drawn->count, >=, 7 * DRAWS);
	expect_no_repeats();
}

static volatile sig_atomic_t signals, is_child;
static sigjmp_buf way_back;

static void interrupt_soon(void (*handler)(int))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20 + signals++ % 100 },
		  NULL);
}

static void expect_a_filled_buffer(void)
{
	uint64_t words[8] = { 0 };

	CHECK_EQ(syscall(SYS_getrandom, words, sizeof(words), 0), sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		CHECK(words[i]);
}

/* The child draws, and then returns into the call that its parent was in. */
static void fork_and_draw(int signal)
{
	const long child = sys(SYS_clone, SIGCHLD);

	(void)signal;
	is_child = !child;
	if (is_child) {
		expect_a_filled_buffer();
		return;
	}
	finish((pid_t)child);
	interrupt_soon(fork_and_draw);
}

TEST(a_call_that_a_handlers_fork_interrupts_is_filled)
{
	expect_served();
	interrupt_soon(fork_and_draw);
	while (signals < (getenv("IN_GUEST") ? 200 : 3000) && !is_child)
		expect_a_filled_buffer();
	signal(SIGALRM, SIG_IGN);
}

static void jump_back(int signal)
{
	siglongjmp(way_back, signal);
}

/* Each jump may leave a state locked, and half used. */
TEST(no_bytes_repeat_after_jumps_out_of_calls)
{
	drawn = mmap(NULL, sizeof(*drawn), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	expect_served();
	sigsetjmp(way_back, 1);
	for (int i = 0; i < 50; i++)
		record(i);
	if (signals < 1000) {
		interrupt_soon(jump_back);
		for (;;)
			expect_a_filled_buffer();
	}
	expect_no_repeats();
}

static void draw_once(void)
{
	draw(1);
}

TEST(threads_that_end_leave_the_states_usable)
{
	expect_served();
	for (int i = 0; i < 600; i++)
		finish_thread(start_thread(draw_once));
	finish_thread(start_thread(expect_served));
}

TEST(mistakes_get_the_kernels_errors)
{
	void *volatile bad = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char bytes[300];

	expect_served();
	CHECK(syscall(SYS_getrandom, bad, 8, 0) == -1 && errno == EFAULT);
	CHECK(libc_does_it() || (getrandom(bad, 8, 0) == -1 && errno == EFAULT));
	for (unsigned int flags = 0; flags < 32; flags++) {
		const long result = syscall(SYS_getrandom, bytes, 8, flags);

		CHECK_EQ(result < 0 ? -errno : result, sys(SYS_getrandom, bytes, 8, flags));
	}
	CHECK(getentropy(bytes, 257) == -1 && (errno == EIO || errno == EINVAL));
	errno = EDOM;
	CHECK(getrandom(bytes, 0, 0) == 0 && getrandom(bytes, 300, 0) == 300 && errno == EDOM);
}

static struct sock_fprog filter_that_fails(long number)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | FAKE_ERROR),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
	};

	code[1].k = number;
	return (struct sock_fprog){ ARRAY_SIZE(code), code };
}

static void expect_denied(void)
{
	uint64_t value;

	for (int i = 0; i < 1000; i++)
		CHECK(syscall(SYS_getrandom, &value, sizeof(value), 0) == -1 &&
		      errno == FAKE_ERROR);
}

static void inherit_filter(long number)
{
	const struct sock_fprog filter = filter_that_fails(number);

	if (exec_stage())
		return;
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
	exec_next_stage();
}

TEST(a_filter_that_the_program_installs_is_obeyed)
{
	const struct sock_fprog filter = filter_that_fails(SYS_getrandom);

	expect_served();
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	expect_denied();
}

TEST(a_filter_that_comes_by_an_inline_syscall_is_obeyed)
{
	const struct sock_fprog filter = filter_that_fails(SYS_getrandom);

	expect_served();
	CHECK_OK(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
	expect_denied();
	finish(start_fork(expect_denied));
}

TEST(an_inherited_filter_is_obeyed_without_a_daemon, .start = STOPPED)
{
	inherit_filter(SYS_getrandom);
	expect_denied();
}

TEST(an_inherited_filter_is_obeyed_with_one)
{
	inherit_filter(SYS_getrandom);
	expect_denied();
}

TEST(a_filter_that_the_daemon_has_vetted_is_no_obstacle)
{
	inherit_filter(SYS_reboot);
	expect_served();
}

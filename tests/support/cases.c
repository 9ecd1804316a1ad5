// SPDX-License-Identifier: MIT
/* The main() of every test program: it lists its cases, or runs the one that is named. */
#include "test.h"

static struct test_case *cases, **last_case = &cases;
static char **own_argv;

long (*unseen_syscall)(long a, long b, long c, long d, long e, long f, long number);

static void generate_syscall(void)
{
#ifdef __x86_64__
	/* mov %rcx, %r10; mov 8(%rsp), %rax; syscall; ret */
	static const char code[] = "\x49\x89\xca\x48\x8b\x44\x24\x08\x0f\x05\xc3";
#else
	/* mov x8, x6; svc #0; ret */
	static const unsigned int code[] = { 0xaa0603e8, 0xd4000001, 0xd65f03c0 };
#endif
	void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	unseen_syscall = memcpy(page, code, sizeof(code));
	mprotect(page, sizeof(code), PROT_READ | PROT_EXEC);
}

void register_case(struct test_case *test)
{
	*last_case = test;
	last_case = &test->next;
}

void check_failed(const char *file, int line, const char *text, long left, long right)
{
	char message[512];
	int length = snprintf(message, sizeof(message), "# %s:%d: %.300s: %ld, %ld (errno %d)\n",
			      file, line, text, left, right, errno);

	sys(SYS_write, STDERR_FILENO, message, length);
	/* The whole case, in case nobody waits for this task. */
	sys(SYS_kill, 0, SIGKILL);
	_exit(EXIT_FAILURE);
}

void skip(const char *why)
{
	sys(SYS_write, STDOUT_FILENO, why, strlen(why));
	_exit(EXIT_SKIPPED);
}

static unsigned int number_in(const char *variable, unsigned int otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoul(text, NULL, 10) : otherwise;
}

int exec_stage(void)
{
	return (int)number_in("STAGE", 0);
}

unsigned int test_seed(void)
{
	return number_in("SEED", 1);
}

void exec_next_stage(void)
{
	char stage[16];

	snprintf(stage, sizeof(stage), "%d", exec_stage() + 1);
	setenv("STAGE", stage, 1);
	CHECK_OK(execv(own_argv[0], own_argv));
	abort();
}

void daemon_command(const char *arguments)
{
	char command[256];

	if (getenv("CANNOT_COMMAND"))
		skip("a confined case cannot command the daemon");
	snprintf(command, sizeof(command), "bysyscall %s >/dev/null", arguments);
	CHECK_EQ(system(command), 0);
}

int main(int argc, char **argv)
{
	own_argv = argv;
	for (const struct test_case *test = cases; test; test = test->next) {
		if (argc < 2) {
			printf("%s\t%s\t%s\n", test->name, test->start ?: "", test->prefix ?: "");
		} else if (!strcmp(argv[1], test->name)) {
			generate_syscall();
			spy_attach();
			test->run();
			return EXIT_SUCCESS;
		}
	}
	return argc < 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}

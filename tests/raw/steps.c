// SPDX-License-Identifier: MIT
/* Usage: steps STEP [ARGUMENT]...  Takes each step in turn. The functions below say what they do.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sys.h"

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_MDWE_REFUSE_EXEC_GAIN 1
#endif

#define NOBODY 65534
#define PAGE 4096

static void require(bool success, const char *what)
{
	if (!success)
		err(EXIT_FAILURE, "%s", what);
}

static __attribute__((noinline)) long remove_with_libc(const char *path)
{
	return unlinkat(AT_FDCWD, path, 0);
}

static long (*volatile remove_file)(const char *path) = remove_with_libc;

/* Later removals use the library's own syscall instruction. */
static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(EXIT_FAILURE, "%s", dlerror());
	remove_file = dlsym(library, "remove_file");
}

/* It permits every call but one. */
static void install_filter(unsigned int fatal)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fatal, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
			!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			       &(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter }),
		"seccomp");
}

/* In KiB, once --raw has had reason to map the daemon's table. */
static void print_size(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	require(status, "status");
	for (int i = 0; i < 1000; i++)
		getpid();
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmSize:", strlen("VmSize:")))
			printf("%ld\n", strtol(line + strlen("VmSize:"), NULL, 10));
	fclose(status);
}

static void lock_memory_as_user(void)
{
	require(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }), "setrlimit");
	require(!setuid(NOBODY), "setuid");
	for (int i = 0; i < 1000; i++)
		getpid();
	require(!mlockall(MCL_CURRENT | MCL_FUTURE), "mlockall");
}

/* Writes code through one mapping and runs it through another, again and again, as a JIT does. */
static void generate_code(void)
{
	/* mov $number, %eax; syscall; ret */
	unsigned char code[] = { 0xb8, 0, 0, 0, 0, 0x0f, 0x05, 0xc3 };
	int fd = memfd_create("code", MFD_CLOEXEC);
	void *writable, *executable;

	require(fd >= 0 && !ftruncate(fd, PAGE), "memfd");
	writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(writable != MAP_FAILED, "mmap");
	memcpy(writable, code, sizeof(code));
	/* Private, so it would stop following the file if anything wrote to it. */
	executable = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	require(executable != MAP_FAILED, "mmap");
	for (int i = 0; i < 100; i++) {
		code[1] = i % 2 ? SYS_getpid : SYS_getppid;
		memcpy(writable, code, sizeof(code));
		require(((long (*)(void))executable)() == (i % 2 ? getpid() : getppid()),
			"generated code");
	}
	puts("generated code ran");
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];

		if (!strcmp(step, "mdwe"))
			require(!prctl(PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0), step);
		else if (!strcmp(step, "seccomp"))
			install_filter(~0U);
		else if (!strcmp(step, "size"))
			print_size();
		else if (!strcmp(step, "lock"))
			lock_memory_as_user();
		else if (!strcmp(step, "jit"))
			generate_code();
		else if (++i == argc)
			errx(EXIT_FAILURE, "'%s' needs an argument", step);
		else if (!strcmp(step, "chroot"))
			require(!chroot(argv[i]) && !chdir("/"), step);
		else if (!strcmp(step, "forbid"))
			install_filter(strtoul(argv[i], NULL, 10));
		else if (!strcmp(step, "load"))
			load(argv[i]);
		else if (!strcmp(step, "remove"))
			puts(remove_file(argv[i]) ? "kept" : "removed");
		else if (!strcmp(step, "exec"))
			require(!execvp(argv[i], argv + i), argv[i]);
		else
			errx(EXIT_FAILURE, "'%s' is not a step", step);
	}
	return EXIT_SUCCESS;
}

// SPDX-License-Identifier: MIT
/* Decides whether an exec can be followed, and starts the task that will trace it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "image.h"
#include "sys.h"
#include "tracer.h"

#define SCRIPT_DEPTH 4
#define FALLBACK_MESSAGE "'%.256s' runs unpatched: %s"

/* A traced exec would not get its privileges. */
static const char *why_file_is_unpatchable(int fd, int depth)
{
	char start[256] = "";
	const char *reason;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) || pread(fd, start, sizeof(start) - 1, 0) < 0)
		reason = "it cannot be read";
	else if ((file.st_mode & S_ISUID) ||
		 (file.st_mode & (S_ISGID | S_IXGRP)) == (S_ISGID | S_IXGRP) ||
		 fgetxattr(fd, "security.capability", NULL, 0) > 0)
		reason = "it is setuid, setgid or has capabilities";
	else if (!memcmp(start, ELFMAG, SELFMAG) && start[EI_CLASS] != ELFCLASS64)
		reason = "it is a 32-bit program";
	else
		reason = NULL;
	if (fd >= 0)
		close(fd);

	if (!reason && depth < SCRIPT_DEPTH && !memcmp(start, "#!", 2)) {
		char *interpreter = start + 2 + strspn(start + 2, " \t");

		interpreter[strcspn(interpreter, " \t\n")] = '\0';
		if (!access(interpreter, X_OK))
			return why_file_is_unpatchable(
				open(interpreter, O_RDONLY | O_CLOEXEC | O_NONBLOCK), depth + 1);
	}
	return reason;
}

static int open_program(int directory, const char *path)
{
	char by_descriptor[32];

	snprintf(by_descriptor, sizeof(by_descriptor), "/proc/self/fd/%d", directory);
	return openat(directory, *path ? path : by_descriptor, O_RDONLY | O_CLOEXEC);
}

static bool children_get_our_pid_namespace(void)
{
	struct stat own, childrens;

	return stat("/proc/thread-self/ns/pid", &own) ||
	       (!stat("/proc/thread-self/ns/pid_for_children", &childrens) &&
		own.st_ino == childrens.st_ino);
}

/* Once the runtime's loader has started, its failure would be the program's. */
static const char *why_process_is_unpatchable(const struct plan *plan)
{
	struct stat root;

	if (stat("/", &root) || root.st_dev != plan->root_device ||
	    root.st_ino != plan->root_inode || faccessat(AT_FDCWD, plan->runtime, R_OK, AT_EACCESS))
		return "the runtime is out of its reach";
	return children_get_our_pid_namespace() ? NULL
						: "a tracer would land in a new pid namespace";
}

/* Afresh each time, since an upgrade may have replaced it. */
static int read_loader(struct tracer *tracer)
{
	int fd = open(LOADER, O_RDONLY | O_CLOEXEC);
	struct image image;
	int error = fd < 0 || image_open(&image, fd);

	if (fd >= 0)
		close(fd);
	if (error)
		return -1;
	tracer->loader = *image.header;
	for (size_t i = 0; i < image.segment_count && tracer->segment_count < LOADER_SEGMENTS; i++)
		if (image.segments[i].p_type == PT_LOAD)
			tracer->segments[tracer->segment_count++] = image.segments[i];
	image_close(&image);
	return 0;
}

static int prepare(struct tracer *tracer, const struct plan *plan, const char *path)
{
	/* No vDSO: the program's is patched, and would lead our libc into the hook. */
	static const int inherited[INHERITED_AUXV] = { AT_PAGESZ, AT_CLKTCK, AT_HWCAP2,
						       AT_MINSIGSTKSZ, AT_SECURE };
	struct boot *boot = &tracer->boot;

	for (int i = 0; i < INHERITED_AUXV; i++) {
		unsigned long value = getauxval(inherited[i]);

		boot->inherited[i] = (Elf64_auxv_t){ value ? inherited[i] : AT_SECURE, { value } };
	}
	strcpy(boot->loader, LOADER);
	/* A thread has one rseq area, and that is the program's. */
	strcpy(boot->tunables, "GLIBC_TUNABLES=glibc.pthread.rseq=0");
	boot->plan = *plan;

	snprintf(tracer->fallback_message, sizeof(tracer->fallback_message),
		 "bysyscall: " FALLBACK_MESSAGE, path, "the runtime could not be put into it");
	tracer->fallback_message_length =
		strlen(strcat(make_printable(tracer->fallback_message), "\n"));
	tracer->target = (int)sys(SYS_gettid);
	tracer->attaching = 1;
	return getrandom(boot->random_bytes, sizeof(boot->random_bytes), GRND_NONBLOCK) < 0 ||
	       read_loader(tracer);
}

/* It shares our memory, so it costs little however big we are. wait() does not see it. */
static bool start_tracer(struct tracer *tracer)
{
	tracer->pid = clone(trace_exec, tracer->stack + sizeof(tracer->stack),
			    CLONE_VM | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, tracer, NULL, NULL,
			    &tracer->attaching);
	if (tracer->pid < 0)
		return false;
	sys(SYS_prctl, PR_SET_PTRACER, tracer->pid); /* for Yama */
	__atomic_store_n(&tracer->may_attach, 1, __ATOMIC_RELEASE);
	sys(SYS_futex, &tracer->may_attach, FUTEX_WAKE, 1);
	while (__atomic_load_n(&tracer->attaching, __ATOMIC_ACQUIRE))
		sys(SYS_futex, &tracer->attaching, FUTEX_WAIT, 1);
	return tracer->is_attached;
}

struct tracer *follow_exec(const struct plan *plan, int directory, const char *path, int flags)
{
	struct tracer *tracer = NULL;
	const char *reason;
	struct stat file = { .st_mode = 0 };

	/* Most of a search along PATH ends here. The kernel checks the pointer, too. */
	if (sys(SYS_newfstatat, directory, path, &file, flags) || !S_ISREG(file.st_mode) ||
	    !(file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) || !path)
		return NULL;

	reason = why_file_is_unpatchable(open_program(directory, path), 0)
			 ?: why_process_is_unpatchable(plan);
	if (!reason) {
		tracer = mmap(NULL, sizeof(*tracer), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (tracer == MAP_FAILED)
			tracer = NULL;
		if (!tracer || prepare(tracer, plan, path))
			reason = "memory or descriptors have run out";
		else if (!start_tracer(tracer))
			reason = "it is being traced already, or ptrace is denied";
	}
	if (!reason)
		return tracer;
	follow_cancel(tracer);
	fail(FALLBACK_MESSAGE, path, reason);
	return NULL;
}

/* Calls no libc function. */
void follow_cancel(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->pid > 0) {
		sys(SYS_kill, tracer->pid, SIGKILL);
		while (sys(SYS_wait4, tracer->pid, NULL, __WCLONE) == -EINTR)
			continue;
	}
	sys(SYS_munmap, tracer, sizeof(*tracer));
}

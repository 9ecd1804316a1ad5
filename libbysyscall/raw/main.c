// SPDX-License-Identifier: MIT
/* The runtime starts before the program's first instruction, patches what is mapped, and starts it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/options.h"
#include "inject/image.h"
#include "runtime.h"

#define PAGE 4096UL

struct plan plan;

/* The heap's end is the program's. With this, sbrk() overflows, and malloc() turns to mmap(). */
static void renounce_heap(void)
{
	extern void *__curbrk;

	__curbrk = (void *)-1;
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = renounce_heap;

static char **programs_environment(void)
{
	long *stack = (long *)plan.stack;

	return (char **)(stack + 1 + stack[0] + 1);
}

static unsigned long programs_auxval(unsigned long type)
{
	char **end = programs_environment();

	while (*end++)
		continue;
	for (const Elf64_auxv_t *entry = (const void *)end; entry->a_type; entry++)
		if (entry->a_type == type)
			return entry->a_un.a_val;
	return 0;
}

/* A copy, since programs write over theirs. */
static void copy_environment(void)
{
	size_t count = 0;
	char **original = programs_environment();

	while (original[count])
		count++;
	environ = calloc(count + 1, sizeof(*environ));
	for (size_t i = 0; environ && i < count; i++)
		environ[i] = strdup(original[i]);
}

static void patch_loaded(const struct image *image, uintptr_t bias)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		size_t slack = segment->p_vaddr % PAGE;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			patch_mapping(image, (uint8_t *)(bias + segment->p_vaddr - slack),
				      segment->p_offset - slack, segment->p_filesz + slack,
				      PROT_READ | PROT_EXEC |
					      (segment->p_flags & PF_W ? PROT_WRITE : 0));
	}
}

static int open_path(struct image *image, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), error = fd < 0 || image_open(image, fd);

	if (fd >= 0)
		close(fd);
	return error;
}

static void patch_program(void)
{
	const char *name = (const char *)programs_auxval(AT_EXECFN);
	struct image program, loader;
	const Elf64_Phdr *loader_name;

	if (open_path(&program, "/proc/self/exe") && (!name || open_path(&program, name))) {
		fail("'%s' runs unpatched: it is not a well-formed ELF file", name ?: "");
		return;
	}
	patch_loaded(&program, programs_auxval(AT_ENTRY) - program.header->e_entry);
	/* The kernel has checked that this is a string. */
	loader_name = image_segment(&program, PT_INTERP);
	if (loader_name &&
	    !open_path(&loader, (const char *)program.bytes + loader_name->p_offset)) {
		patch_loaded(&loader, programs_auxval(AT_BASE));
		image_close(&loader);
	}
	image_close(&program);
}

/* libc leaves the CPU clocks to the vDSO, so their syscall is in there. */
static void start_with_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)programs_auxval(AT_SYSINFO_EHDR);
	size_t size = header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0;
	void *copy = size ? malloc(size) : NULL;
	struct image vdso;
	bool found = copy && !image_open_memory(&vdso, memcpy(copy, header, size), size);
	uint64_t clock = found ? image_function(&vdso, "__vdso_clock_gettime") : 0;

	if (plan.answers)
		answers_start(clock ? (const char *)header + clock : NULL);
	if (found) {
		/* Not only its code: the kernel will not change the protection of a part. */
		patch_mapping(&vdso, (uint8_t *)header, 0, size, PROT_READ | PROT_EXEC);
		image_close(&vdso);
	}
	free(copy);
}

/* Since the exec, the tracer's end raises SIGCHLD. The program must not find that pending. */
static void reap_tracer(void)
{
	sigset_t child;
	siginfo_t info;

	waitpid((pid_t)plan.tracer, NULL, __WALL);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	if (sigtimedwait(&child, &info, &(struct timespec){ 0 }) == SIGCHLD &&
	    info.si_pid != plan.tracer)
		sys(SYS_rt_sigqueueinfo, sys(SYS_getpid), SIGCHLD, &info);
}

int main(void)
{
	const struct plan *given = (const void *)getauxval(AT_PLAN);

	if (!given)
		return -fail("this is the runtime of 'bysyscall run --raw'; use that");
	plan = *given;
	copy_environment();
	options_read();
	options.stats = plan.stats;
	if (context_start())
		return -fail("out of memory");
	if (*plan.hook && hook_load(plan.hook) && plan.is_first)
		return EXIT_FAILURE;
	plan.is_first = false;

	services_start();
	if (*plan.hook || plan.strict)
		signals_start();
	start_with_vdso();
	dispatch_start();
	patch_program();
	reap_tracer();

	/* It has no handlers yet, so no signal minds whose stack it meets. */
	sys(SYS_rt_sigprocmask, SIG_SETMASK, &plan.signal_mask, NULL, sizeof(plan.signal_mask));
	if (plan.strict)
		strict_arm();
	context_leave(plan.entry, plan.stack);
}

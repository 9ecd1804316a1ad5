// SPDX-License-Identifier: MIT
/*
 * The runtime's first steps. The tracer has only mapped its file, so until start() has loaded and
 * relocated the data, nothing here may use a variable or a pointer that is stored in one.
 */
#include <unistd.h>

#include "runtime.h"

/* The tracer's mapping has shown that there is address space to spare. This shows it of data. */
static const char *load_data(int fd, size_t page)
{
	const Elf64_Phdr *data = own_segment(PT_LOAD, PF_W);
	const uint64_t start = data->p_vaddr & -page;
	const uint64_t end = ALIGN_UP(data->p_vaddr + data->p_memsz, page);

	sys(SYS_munmap, own_address(start), HEADROOM - start);
	if (sys_failed(sys(SYS_mmap, own_address(start), HEADROOM - start, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0)))
		return NO_HEADROOM;
	sys(SYS_munmap, own_address(end), HEADROOM - end);
	if (sys(SYS_pread64, fd, own_address(data->p_vaddr), data->p_filesz, data->p_offset) !=
	    (long)data->p_filesz)
		return "the runtime is damaged; reinstall bysyscall";
	return NULL;
}

/* In a static program, every relocation is a relative one. */
static void relocate(void)
{
	const Elf64_Rela *relocation = NULL;
	size_t size = 0;

	for (const Elf64_Dyn *entry = (void *)own_address(own_segment(PT_DYNAMIC, 0)->p_vaddr);
	     entry->d_tag; entry++) {
		if (entry->d_tag == DT_RELA)
			relocation = (const void *)own_address(entry->d_un.d_ptr);
		else if (entry->d_tag == DT_RELASZ)
			size = entry->d_un.d_val;
	}
	for (; relocation && size; size -= sizeof(*relocation), relocation++)
		*(uint8_t **)own_address(relocation->r_offset) = own_address(relocation->r_addend);
	signal_fence();
}

static NOINLINE const char *run(const struct plan *given)
{
	plan = *given;
	page_size = program_auxval(AT_PAGESZ);
	if (!context_start())
		return "memory has run out";
	context_call(&runtime_context, runtime_main, NULL);
	if (is_go)
		give_go_a_tls(NULL);
	return NULL;
}

_Noreturn void start(const struct plan *given, int fd)
{
	const char *failure;

	if (!given) {
		notice(STDERR_FILENO, "this is the runtime of 'bysyscall run --raw'; use that",
		       NULL);
		sys(SYS_exit_group, 1);
		__builtin_unreachable();
	}
	failure = load_data(fd, auxv_find(given->stack, AT_PAGESZ)->a_un.a_val);
	sys(SYS_close, fd);
	if (!failure) {
		relocate();
		failure = run(given);
	}
	if (failure) {
		tracer_release(given);
		tracer_reap(given);
		notice_unpatched(STDERR_FILENO, ((const char **)given->stack)[1] ?: "", failure);
	}
	start_program(given->entry, given->stack, (uintptr_t)given - START_STACK);
}

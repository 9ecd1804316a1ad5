// SPDX-License-Identifier: MIT
/* The host: a dynamic program that the runtime starts inside the real one. See hosted.c. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "messages.h"
#include "raw/host.h"
#include "sys.h"

#define DEFAULT_MMAP_THRESHOLD (128 << 10)

static struct host *host;

/* The heap's end is the program's. With this, sbrk() overflows, and malloc() turns to mmap(). */
static void renounce_heap(void)
{
	extern void *__curbrk; /* NOLINT(bugprone-reserved-identifier): glibc's */

	__curbrk = (void *)-1;
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = renounce_heap;

int bysyscall_subscribe(long number, bysyscall_before *before, bysyscall_after *after)
{
	return host->subscribe(number, before, after);
}

int bysyscall_on_new_task(bysyscall_new_task *function)
{
	return host->on_new_task(function);
}

long *bysyscall_thread_word(void)
{
	return host->thread_word();
}

/* Programs write over theirs. */
static char **copy_environment(char **original)
{
	size_t count = 0, size = 0;
	char **copy, *text;

	while (original[count])
		size += strlen(original[count++]) + 1;
	copy = calloc(1, (count + 1) * sizeof(*copy) + size);
	text = (char *)(copy + count + 1);
	for (size_t i = 0; copy && i < count; i++) {
		copy[i] = text;
		text = stpcpy(text, original[i]) + 1;
	}
	return copy;
}

static struct opened_hook open_hook(const char *path, char **environment)
{
	struct opened_hook hook = { .init = NULL };
	struct link_map *map;
	void *handle;

	/* Without sbrk(), the heap begins at 1 MiB. A hook that never allocates should not pay
	 * that. */
	mallopt(M_MMAP_THRESHOLD, 0);
	environ = copy_environment(environment);
	handle = dlopen(path, RTLD_NOW);
	if (handle && !dlinfo(handle, RTLD_DI_LINKMAP, &map)) {
		hook.base = map->l_addr;
		hook.init = (int (*)(void))dlsym(handle, "bysyscall_hook_init");
	}
	hook.error = dlerror() ?: "it has no bysyscall_hook_init";
	mallopt(M_MMAP_THRESHOLD, DEFAULT_MMAP_THRESHOLD);
	return hook;
}

int main(void)
{
	Dl_info libc = { .dli_fname = "" };

	host = (struct host *)getauxval(AT_HOST);
	if (!host)
		return -fail("this is a helper of 'bysyscall run --hook'; use that");
	host->tls = (uintptr_t)__builtin_thread_pointer();
	host->stack = arch_stack_pointer() & -64;
	dladdr(gnu_get_libc_version(), &libc);
	host->libc = libc.dli_fname;
	host->libc_base = (uintptr_t)libc.dli_fbase;
	host->open = open_hook;
	/* Or the kernel would clear the thread id that libc keeps. */
	sys(SYS_set_tid_address, NULL);
	return (int)sys(SYS_exit, EXIT_SUCCESS);
}

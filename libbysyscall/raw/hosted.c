// SPDX-License-Identifier: MIT
/*
 * Starts the host, by way of a second dynamic loader. That happens in a task of its own, since a
 * loader that fails exits, and a libc that starts registers itself with the kernel as the thread's.
 * The task then ends, and leaves the libc in our memory.
 */
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include "host.h"
#include "inject/task.h"
#include "signals.h"

/* A thread has one rseq area, and that is the program's. */
#define TUNABLES "GLIBC_TUNABLES=glibc.pthread.rseq=0"
#define PRELOAD_LIST "/etc/ld.so.preload"

static const uint64_t inherited[] = { AT_PAGESZ, AT_CLKTCK, AT_HWCAP, AT_HWCAP2, AT_MINSIGSTKSZ };
#define INHERITED (sizeof(inherited) / sizeof(*inherited))

/* The top of the loader's stack. It gets no vDSO, whose syscalls would come back to the hook. */
struct boot {
	uint64_t argc;
	const char *argv[3], *environment[2];
	Elf64_auxv_t inherited[INHERITED];
	Elf64_auxv_t headers, header_count, entry, random, host, end;
	uint8_t random_bytes[16];
	char tunables[sizeof(TUNABLES)]; /* some loaders write to it */
};

static char host_path[PATH_MAX + sizeof(HOST_NAME)];

static void exit_task(void)
{
	sys(SYS_exit, 1);
}

/* A core dump would take the program with it. */
static int run_loader(void *argument)
{
	const struct kernel_action action = { exit_task, SA_RESTORER, raw_sigreturn, 0 };
	const struct boot *boot = argument;

	set_action(SIGSEGV, &action, NULL);
	set_action(SIGBUS, &action, NULL);
	start_program(boot->entry.a_un.a_val, (uintptr_t)boot, (uintptr_t)boot);
}

/* Those libraries are for programs. No option turns the list off, so the loader forgets its name.
 */
static void hide_preload_list(struct range loader, const struct record *record)
{
	const Elf64_Phdr *segments = record_part(record, record->segments.offset);

	for (const Elf64_Phdr *at = segments; at < segments + record->segments.count; at++) {
		uint8_t *text = (uint8_t *)loader.start + at->p_vaddr, *end = text + at->p_filesz;
		const int protection = PROT_READ | (at->p_flags & PF_X ? PROT_EXEC : 0);

		for (; !(at->p_flags & PF_W) && text + sizeof(PRELOAD_LIST) <= end; text++) {
			void *page = (void *)((uintptr_t)text & -page_size);

			if (*text != '/' || memcmp(text, PRELOAD_LIST, sizeof(PRELOAD_LIST)) != 0 ||
			    sys(SYS_mprotect, page, page_size, protection | PROT_WRITE))
				continue;
			*text = '\0';
			sys(SYS_mprotect, page, page_size, protection);
		}
	}
}

static void fill_boot(struct boot *boot, const Elf64_Ehdr *loader, struct host *host)
{
	const uintptr_t base = (uintptr_t)loader;

	*boot = (struct boot){ 2,
			       { HOST_NAME, host_path },
			       { boot->tunables },
			       .headers = { AT_PHDR, { base + loader->e_phoff } },
			       .header_count = { AT_PHNUM, { loader->e_phnum } },
			       .entry = { AT_ENTRY, { base + loader->e_entry } },
			       .random = { AT_RANDOM, { (uintptr_t)boot->random_bytes } },
			       .host = { AT_HOST, { (uintptr_t)host } },
			       .tunables = TUNABLES };
	for (size_t i = 0; i < INHERITED; i++) {
		const uintptr_t value = program_auxval(inherited[i]);

		boot->inherited[i] = (Elf64_auxv_t){ value ? inherited[i] : AT_IGNORE, { value } };
	}
	sys(SYS_getrandom, boot->random_bytes, sizeof(boot->random_bytes), GRND_INSECURE);
}

const char *host_start(struct host *host)
{
	struct boot *boot = (struct boot *)((hook_context.stack - sizeof(*boot)) & -16);
	const struct record *record;
	const char *reason, *path;
	struct range loader;

	path = helper_path(HOST_NAME);
	memcpy(host_path, path, strlen(path) + 1);
	reason = cache_ask(AT_FDCWD, host_path, ABOUT_CODE, 0, &record);
	if (reason)
		return reason;
	path = record_string(record, record->interpreter);
	if (!path || cache_ask(AT_FDCWD, path, ABOUT_CODE, 0, &record) ||
	    !load_file(path, record, &loader))
		return HOST_NAME " or its loader cannot be loaded";
	if (!sys(SYS_faccessat, AT_FDCWD, PRELOAD_LIST, F_OK))
		hide_preload_list(loader, record);

	fill_boot(boot, (const Elf64_Ehdr *)loader.start, host);
	task_wait(task_start(run_loader, boot, boot, 0, NULL));
	return host->open ? NULL : "the hook's libc could not start";
}

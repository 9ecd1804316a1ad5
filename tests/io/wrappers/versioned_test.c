// SPDX-License-Identifier: MIT
/* Where glibc has two of a function, a program gets the one that it was linked with, and a wrapper.
 */
#include "wrappers.h"

#include <aio.h>
#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <spawn.h>
#include <sys/stat.h>

#include "cond.h"

/* Binds as a program does that was linked with @version. */
#define OLD_WRAPPER(name, version, effect, expression)        \
	__asm__(".symver old_" #name ", " #name "@" version); \
	WRAPPER_AS(old_##name, name, "old_" #name, effect, expression)

int __cxa_thread_atexit_impl(void (*destructor)(void *object), void *object, void *library);

static void exit_with_last_status(void *unused)
{
	(void)unused;
	sys(SYS_exit_group, LAST_STATUS);
}

/* Only the old quick_exit() runs these. */
static bool has_thread_destructor(void)
{
	return !__cxa_thread_atexit_impl(exit_with_last_status, NULL, &file);
}

static bool skips_thread_destructors(wrapper_call *call)
{
	return flushes_and_ends_with(call, W_EXITCODE(1, 0));
}

WRAPPER(quick_exit, skips_thread_destructors, has_thread_destructor() && (wrapper(1), false))

#ifdef __x86_64__
OLD_WRAPPER(quick_exit, "GLIBC_2.10", flushes_before_the_end,
	    has_thread_destructor() && (wrapper(1), false))

#define SCRIPT SCRATCH "/script"

static char *words[] = { SCRIPT, NULL };
static pid_t child;

/* It has no #! line, and only the old posix_spawn() hands such a file to the shell. */
static bool spawns_a_script(wrapper_call *call)
{
	int script = creat(SCRIPT, 0700);

	CHECK(dprintf(script, "exit %d\n", LAST_STATUS) > 0 && !close(script));
	return releases_every_socket(call);
}

static bool refuses_a_script(wrapper_call *call)
{
	return spawns_a_script(call);
}

WRAPPER(posix_spawn, refuses_a_script,
	wrapper(&child, SCRIPT, NULL, NULL, words, environ) == ENOEXEC)
WRAPPER(posix_spawnp, refuses_a_script,
	wrapper(&child, SCRIPT, NULL, NULL, words, environ) == ENOEXEC)
OLD_WRAPPER(posix_spawn, "GLIBC_2.2.5", spawns_a_script,
	    !wrapper(&child, SCRIPT, NULL, NULL, words, environ) && exits_with_last_status(child))
OLD_WRAPPER(posix_spawnp, "GLIBC_2.2.5", spawns_a_script,
	    !wrapper(&child, SCRIPT, NULL, NULL, words, environ) && exits_with_last_status(child))

__asm__(".symver old_pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
int old_pthread_cond_signal(pthread_cond_t *which);

/* An old condition variable is a pointer, to a new one that its first use allocates. */
static bool is_old_condition(void)
{
	static const char zeroes[sizeof(condition) - sizeof(void *)];
	const char *bytes = (const char *)&condition;

	return memcmp(bytes, zeroes, sizeof(void *)) != 0 &&
	       !memcmp(bytes + sizeof(void *), zeroes, sizeof(zeroes));
}

OLD_WRAPPER(pthread_cond_wait, "GLIBC_2.2.5", flushes,
	    !wrapper(signalled_by(old_pthread_cond_signal), &mutex) && is_old_condition())
OLD_WRAPPER(pthread_cond_timedwait, "GLIBC_2.2.5", flushes,
	    wrapper(&condition, locked_mutex(), &no_time) == ETIMEDOUT && is_old_condition())
OLD_WRAPPER(lio_listio, "GLIBC_2.4", stands_aside,
	    !wrapper(LIO_WAIT, &(struct aiocb *){ NULL }, 1, NULL))
OLD_WRAPPER(lio_listio64, "GLIBC_2.4", stands_aside,
	    !wrapper(LIO_WAIT, &(struct aiocb64 *){ NULL }, 1, NULL))
#else
OLD_WRAPPER(quick_exit, "GLIBC_2.17", flushes_before_the_end,
	    has_thread_destructor() && (wrapper(1), false))
#endif

#define HAS_OLD_TEST(name, ...) HAS_TEST(old_##name)
FOR_EACH_VERSIONED(HAS_OLD_TEST)

struct symbols {
	const Elf64_Sym *first, *end;
	const char *names;
};

static struct symbols exports_of(const char *soname)
{
	void *library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
	const struct link_map *map = NULL;
	const Elf64_Shdr *section, *sections;
	const Elf64_Ehdr *header;
	struct stat status;
	const char *image;
	int fd;

	CHECK(library && !dlinfo(library, RTLD_DI_LINKMAP, &map));
	fd = open(map->l_name, O_RDONLY);
	CHECK_OK(fstat(fd, &status));
	image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	CHECK(image != MAP_FAILED);
	header = (const Elf64_Ehdr *)image;
	sections = (const Elf64_Shdr *)(image + header->e_shoff);
	for (section = sections; section->sh_type != SHT_DYNSYM; section++)
		CHECK(section + 1 < sections + header->e_shnum);
	return (struct symbols){ (const Elf64_Sym *)(image + section->sh_offset),
				 (const Elf64_Sym *)(image + section->sh_offset + section->sh_size),
				 image + sections[section->sh_link].sh_offset };
}

/* Versions that share an address count once. */
static int count_definitions(const struct symbols *symbols, const char *name)
{
	Elf64_Addr addresses[8];
	int count = 0;

	for (const Elf64_Sym *symbol = symbols->first; symbol < symbols->end; symbol++) {
		bool is_new = symbol->st_shndx != SHN_UNDEF &&
			      ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT &&
			      !strcmp(symbols->names + symbol->st_name, name);

		for (int i = 0; i < count && is_new; i++)
			is_new = addresses[i] != symbol->st_value;
		if (is_new && count < (int)ARRAY_SIZE(addresses))
			addresses[count++] = symbol->st_value;
	}
	return count;
}

#define SPACED(name, ...) " " #name " "

static bool is_versioned(const char *name)
{
	char word[128];

	snprintf(word, sizeof(word), " %s ", name);
	return strstr(FOR_EACH_VERSIONED(SPACED), word);
}

TEST(what_glibc_has_two_of_we_have_two_of, IO("batch"))
{
	const struct symbols ours = exports_of("libbysyscall-io.so.0"), libc = exports_of(LIBC_SO);
	int doubles = 0;

	for (const Elf64_Sym *symbol = ours.first; symbol < ours.end; symbol++) {
		const char *name = ours.names + symbol->st_name;
		int count = count_definitions(&libc, name);

		if (symbol->st_shndx == SHN_UNDEF || count < 2)
			continue;
		doubles++;
		/* Any output fails the case. */
		if (!is_versioned(name) || count_definitions(&ours, name) != count)
			printf("%s needs a row in FOR_EACH_VERSIONED. ", name);
	}
	CHECK(doubles);
}

#define EXPECT_VERSIONS(name, current, old)                                                      \
	CHECK(dlvsym(libc, #name, #old) && dlvsym(libc, #name, #current) == dlsym(libc, #name)); \
	CHECK(dlvsym(ours, #name, #current) != dlvsym(libc, #name, #current));                   \
	CHECK(dlvsym(ours, #name, #old) != dlvsym(libc, #name, #old));

TEST(our_versions_have_the_names_of_glibcs, IO("batch"))
{
	void *ours = dlopen("libbysyscall-io.so.0", RTLD_NOW | RTLD_NOLOAD);
	void *libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);

	CHECK(ours && libc);
	FOR_EACH_VERSIONED(EXPECT_VERSIONS)
}

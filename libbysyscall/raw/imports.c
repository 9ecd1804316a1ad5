// SPDX-License-Identifier: MIT
/* A hook's calls to other libraries go through stubs, so that only those that are made cost it. */
#include "runtime.h"

/* Ours use no vector register and no TLS, and so need no context. */
/* clang-format off */
#define FOR_EACH_PLAIN_FUNCTION(X) \
	X(memcpy) X(memmove) X(memset) X(memcmp) X(memchr) X(strlen) X(strnlen) X(strcmp) X(strncmp) \
	X(strcpy) X(strncpy) X(strchr) X(strrchr) X(strstr) X(strspn) X(strcspn) X(bysyscall_name) \
	X(bysyscall_number)
/* clang-format on */

static const void *plain_function(const char *name)
{
#define RETURN_IF_NAMED(function)     \
	if (!strcmp(name, #function)) \
		return function;
	FOR_EACH_PLAIN_FUNCTION(RETURN_IF_NAMED)
	return NULL;
}

/* The stubs know of one caller at a time. */
static bool starts_threads(const struct import *imports, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(imports[i].name, "pthread_create") ||
		    !strcmp(imports[i].name, "thrd_create") ||
		    !strcmp(imports[i].name, "timer_create"))
			return true;
	return false;
}

bool imports_divert(const struct record *record, uintptr_t base)
{
	const struct import *imports = record_part(record, record->imports.offset);
	const bool has_threads = starts_threads(imports, record->imports.count);
	uintptr_t writable = 0;

	for (size_t i = 0; i < record->imports.count; i++) {
		const void **slot = (const void **)(base + imports[i].slot);
		const bool is_word = !strcmp(imports[i].name, THREAD_WORD_NAME);
		const uintptr_t page = (uintptr_t)slot & -page_size;

		greets_tasks |= is_word;
		if (page != writable && sys(SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE))
			return false;
		writable = page;
		import_targets[i] =
			(struct import_target){ *slot, plain_function(imports[i].name) };
		/* A weak one may be missing. */
		if (*slot && (is_word || !has_threads))
			*slot = is_word ? (const void *)bysyscall_thread_word
					: import_stubs + i * IMPORT_STUB_SIZE;
	}
	return !has_threads;
}

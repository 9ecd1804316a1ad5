// SPDX-License-Identifier: MIT
/* What the kernel has put on the program's stack. Programs write over it once they run. */
#include "core/symbols/libc.h"
#include "runtime.h"

char program_name[256];

static char **environment_on(uintptr_t stack)
{
	long *argc = (long *)stack;

	return (char **)(argc + 1 + *argc + 1);
}

char **program_environment(void)
{
	return environment_on(plan.stack);
}

Elf64_auxv_t *auxv_find(uintptr_t stack, uint64_t type)
{
	char **end = environment_on(stack);
	Elf64_auxv_t *entry;

	while (*end++)
		continue;
	for (entry = (void *)end; entry->a_type && entry->a_type != type;)
		entry++;
	return entry;
}

uintptr_t program_auxval(uint64_t type)
{
	return auxv_find(plan.stack, type)->a_un.a_val;
}

/* For the core, and for us. No program with more privilege than its parent has the runtime. */
char *libc_secure_getenv(const char *name)
{
	const size_t length = strlen(name);

	for (char **entry = program_environment(); *entry; entry++)
		if (strcspn(*entry, "=") == length && !memcmp(*entry, name, length) &&
		    (*entry)[length])
			return *entry + length + 1;
	return NULL;
}

void program_start(void)
{
	const char *name = (const char *)program_auxval(AT_EXECFN);

	for (size_t i = 0; name && name[i] && i < sizeof(program_name) - 1; i++)
		program_name[i] = name[i];
}

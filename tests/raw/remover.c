// SPDX-License-Identifier: MIT
/* A library with an unlinkat of its own. */
#include <fcntl.h>

#include "sys.h"

long remove_file(const char *path)
{
#ifdef TEXT_RELOCATION
	__asm__ volatile("movabs $remove_file, %%rax" : : : "rax");
#endif
	return sys(SYS_unlinkat, AT_FDCWD, path, 0);
}

/* SPDX-License-Identifier: MIT */
/* Finding a function in the dynamic symbol table of a loaded object, without the loader's help. */
#ifndef BYSYSCALL_DYNSYM_H
#define BYSYSCALL_DYNSYM_H

#include <link.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Without a @version it finds the default one. Returns NULL if @object does not define it. */
const Elf64_Sym *dynsym_find(const struct dl_phdr_info *object, const char *name,
			     const char *version);
/* Whether dlclose() leaves @object loaded. */
bool dynsym_is_nodelete(const struct dl_phdr_info *object);

#pragma GCC visibility pop

#endif

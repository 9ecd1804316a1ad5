/* SPDX-License-Identifier: MIT */
/* Finding a function in the dynamic symbol table of a loaded object, without the loader's help. */
#ifndef BYSYSCALL_DYNSYM_H
#define BYSYSCALL_DYNSYM_H

#include <link.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct dynsym {
	const Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash, *sysv_hash;
	const Elf64_Versym *versions;
	const Elf64_Verdef *definitions;
	Elf64_Xword flags;
};

/* strcmp() may be an interposer's, which is not ready. */
bool is_same_name(const char *a, const char *b);
struct dynsym dynsym_of(const struct dl_phdr_info *object);
/* Without a @version it finds the default one. Returns NULL if the object does not define it. */
const Elf64_Sym *dynsym_lookup(const struct dynsym *tables, const char *name, const char *version);
/* Both of the above, for one name. */
const Elf64_Sym *dynsym_find(const struct dl_phdr_info *object, const char *name);

#pragma GCC visibility pop

#endif

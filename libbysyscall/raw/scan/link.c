// SPDX-License-Identifier: MIT
/*
 * A hook that calls only the runtime needs no libc, and so no dynamic loader, if we work out its
 * relocations. Anything unusual is left to the loader.
 */
#include <gelf.h>

#include "scan.h"

#define IMPORT_NAME(name) [FROM_##name] = #name,
static const char *const imports[] = { FOR_EACH_HOOK_IMPORT(IMPORT_NAME) };

/* What the compiler's start-up files refer to weakly, and do without. */
static const char *const optional[] = { "__cxa_finalize", "__gmon_start__",
					"_ITM_registerTMCloneTable",
					"_ITM_deregisterTMCloneTable" };

static bool resolve_import(const char *name, struct relocation *into)
{
	for (into->origin = FROM_BASE + 1; into->origin < sizeof(imports) / sizeof(*imports);
	     into->origin++)
		if (!strcmp(name, imports[into->origin]))
			return true;
	into->origin = FROM_ZERO;
	for (size_t i = 0; i < sizeof(optional) / sizeof(*optional); i++)
		if (!strcmp(name, optional[i]))
			return true;
	return false;
}

static bool resolve(Elf *elf, Elf_Scn *symbols, const GElf_Rela *entry, struct relocation *into)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	*into = (struct relocation){ entry->r_offset, FROM_BASE, entry->r_addend };
	switch (GELF_R_TYPE(entry->r_info)) {
	case R_X86_64_RELATIVE:
		return true;
	case R_X86_64_64:
	case R_X86_64_GLOB_DAT:
	case R_X86_64_JUMP_SLOT:
		break;
	default:
		return false;
	}
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(entry->r_info), &symbol))
		return false;
	if (symbol.st_shndx == SHN_UNDEF)
		return resolve_import(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", into);
	into->addend += symbol.st_value;
	return symbol.st_shndx != SHN_ABS && GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
}

/* Returns whether it knows them all. */
static bool add_relocations(struct draft *draft, const struct image *image)
{
	draft->head.relocations = draft_add(draft, NULL, 0, 0);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		struct relocation relocation;
		GElf_Shdr header;
		GElf_Rela entry;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry); i++) {
			if (!resolve(image->elf, elf_getscn(image->elf, header.sh_link), &entry,
				     &relocation))
				return false;
			draft_add(draft, &relocation, sizeof(relocation), 1);
			draft->head.relocations.count++;
		}
	}
	return true;
}

/* Another library, or something like DT_RELR. The compiler's own DT_INIT only serves gprof. */
static bool needs_real_loader(const struct image *image, const Elf64_Dyn *entry)
{
	if (entry->d_tag == DT_NEEDED)
		return strcmp(image_dynamic_string(image, entry->d_un.d_val), "libc.so.6") != 0;
	if (entry->d_tag == DT_INIT)
		return entry->d_un.d_ptr != image_section(image, ".init");
	return entry->d_tag > DT_FLAGS && entry->d_tag < DT_LOOS;
}

/* Returns whether it knows every entry. */
static bool read_dynamic_section(struct draft *draft, const struct image *image)
{
	Elf64_Dyn entry;

	for (size_t i = 0; image_dynamic(image, i, &entry); i++) {
		if (entry.d_tag == DT_INIT_ARRAY)
			draft->head.constructors.offset = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_INIT_ARRAYSZ)
			draft->head.constructors.count = entry.d_un.d_val / sizeof(void *);
		else if (needs_real_loader(image, &entry))
			return false;
	}
	return true;
}

static bool has_tls(const struct image *image)
{
	for (size_t i = 0; i < image->segment_count; i++)
		if (image->segments[i].p_type == PT_TLS)
			return true;
	return false;
}

void describe_linking(struct draft *draft, const struct image *image)
{
	draft->head.entry = image_function(image, "bysyscall_hook_init");
	draft->head.needs_libc = !draft->head.entry || image->header->e_type != ET_DYN ||
				 has_tls(image) || image_relocates_text(image) ||
				 !read_dynamic_section(draft, image) ||
				 !add_relocations(draft, image);
}

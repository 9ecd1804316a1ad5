// SPDX-License-Identifier: MIT
/*
 * A hook that calls only the runtime needs no libc, and so no dynamic loader, if we work out its
 * relocations. Anything unusual is left to the loader.
 */
#include <gelf.h>

#include "scan.h"

#define IMPORT_NAME(name) [FROM_##name] = #name,
static const char *const origins[] = { FOR_EACH_HOOK_IMPORT(IMPORT_NAME) };

/* What the compiler's start-up files refer to weakly, and do without. */
static const char *const optional[] = { "__cxa_finalize", "__gmon_start__",
					"_ITM_registerTMCloneTable",
					"_ITM_deregisterTMCloneTable" };

static bool resolve_import(const char *name, struct relocation *into)
{
	for (into->origin = FROM_BASE + 1; into->origin < sizeof(origins) / sizeof(*origins);
	     into->origin++)
		if (!strcmp(name, origins[into->origin]))
			return true;
	into->origin = FROM_ZERO;
	for (size_t i = 0; i < sizeof(optional) / sizeof(*optional); i++)
		if (!strcmp(name, optional[i]))
			return true;
	return false;
}

/* A relocation, with its symbol if it has one. */
struct entry {
	GElf_Rela rela;
	GElf_Sym symbol;
	const char *name;
};

/* Returns whether @visit has accepted them all. */
static bool for_each_relocation(const struct image *image,
				bool (*visit)(const struct entry *, void *), void *context)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header, symbols;
		struct entry entry;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry.rela); i++) {
			Elf_Scn *table = elf_getscn(image->elf, header.sh_link);

			if (!gelf_getshdr(table, &symbols) ||
			    !gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(entry.rela.r_info),
					 &entry.symbol))
				return false;
			entry.name =
				elf_strptr(image->elf, symbols.sh_link, entry.symbol.st_name) ?: "";
			if (!visit(&entry, context))
				return false;
		}
	}
	return true;
}

static bool resolve(const struct entry *entry, struct relocation *into)
{
	*into = (struct relocation){ entry->rela.r_offset, FROM_BASE, entry->rela.r_addend };
	switch (GELF_R_TYPE(entry->rela.r_info)) {
	case RELOCATION_RELATIVE:
		return true;
	case RELOCATION_ABSOLUTE:
	case RELOCATION_GLOBAL:
	case RELOCATION_JUMP_SLOT:
		break;
	default:
		return false;
	}
	if (entry->symbol.st_shndx == SHN_UNDEF)
		return resolve_import(entry->name, into);
	into->addend += entry->symbol.st_value;
	return entry->symbol.st_shndx != SHN_ABS &&
	       GELF_ST_TYPE(entry->symbol.st_info) != STT_GNU_IFUNC;
}

static bool add_relocation(const struct entry *entry, void *context)
{
	struct draft *draft = context;
	struct relocation relocation;

	if (!resolve(entry, &relocation))
		return false;
	draft_add(draft, &relocation, sizeof(relocation), 1);
	draft->head.relocations.count++;
	return true;
}

/* These look at their caller's frame, or return to it twice, and a stub would be in their way. */
static bool needs_real_caller(const char *name)
{
	static const char *const parts[] = { "jmp", "context", "vfork", "backtrace",
					     "pthread_exit" };
	static const char *const starts[] = { "_Z", "__cxa_", "_Unwind_", "dl" };

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		if (strstr(name, parts[i]))
			return true;
	for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++)
		if (!strncmp(name, starts[i], strlen(starts[i])))
			return true;
	return false;
}

static bool is_not_in_data(const struct entry *entry, void *name)
{
	return GELF_R_TYPE(entry->rela.r_info) != RELOCATION_ABSOLUTE ||
	       strcmp(entry->name, name) != 0;
}

struct import_list {
	const struct image *image;
	struct import *all;
	size_t count;
};

static bool add_import(const struct entry *entry, void *context)
{
	const uint64_t type = GELF_R_TYPE(entry->rela.r_info);
	const bool is_function = GELF_ST_TYPE(entry->symbol.st_info) == STT_FUNC ||
				 !strcmp(entry->name, THREAD_WORD_NAME);
	struct import_list *list = context;

	/* An address must equal its copy in the hook's data. */
	if ((type == RELOCATION_JUMP_SLOT ||
	     (type == RELOCATION_GLOBAL && is_function && entry->symbol.st_shndx == SHN_UNDEF &&
	      for_each_relocation(list->image, is_not_in_data, (void *)entry->name))) &&
	    !needs_real_caller(entry->name) && list->count < MOST_IMPORTS) {
		struct import *import = &list->all[list->count++];

		*import = (struct import){ .slot = entry->rela.r_offset };
		snprintf(import->name, sizeof(import->name), "%s", entry->name);
	}
	return true;
}

size_t list_imports(const struct image *image, struct import imports[MOST_IMPORTS])
{
	struct import_list list = { image, imports, 0 };

	for_each_relocation(image, add_import, &list);
	return list.count;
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
	struct import imports[MOST_IMPORTS];

	draft->head.imports =
		draft_add(draft, imports, sizeof(*imports), list_imports(image, imports));
	draft->head.relocations = draft_add(draft, NULL, 0, 0);
	draft->head.entry = image_function(image, "bysyscall_hook_init");
	draft->head.needs_libc = !draft->head.entry || image->header->e_type != ET_DYN ||
				 has_tls(image) || image_relocates_text(image) ||
				 !read_dynamic_section(draft, image) ||
				 !for_each_relocation(image, add_relocation, draft);
}

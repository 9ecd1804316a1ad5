// SPDX-License-Identifier: MIT
#include "dynsym.h"

#include <stddef.h>

#define VERSION_HIDDEN 0x8000

/* glibc relocates some of the dynamic section's addresses in place, and musl none. */
static const void *address_in(const struct dl_phdr_info *object, Elf64_Addr address)
{
	return (const void *)(address < object->dlpi_addr ? object->dlpi_addr + address : address);
}

static const Elf64_Dyn *dynamic_section_of(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	return NULL;
}

struct dynsym dynsym_of(const struct dl_phdr_info *object)
{
	const Elf64_Dyn *entry = dynamic_section_of(object);
	struct dynsym tables = { 0 };

	for (; entry && entry->d_tag != DT_NULL; entry++) {
		const void *table = address_in(object, entry->d_un.d_ptr);

		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = table;
		else if (entry->d_tag == DT_STRTAB)
			tables.strings = table;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = table;
		else if (entry->d_tag == DT_HASH)
			tables.sysv_hash = table;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = table;
		else if (entry->d_tag == DT_VERDEF)
			tables.definitions = table;
		else if (entry->d_tag == DT_FLAGS_1)
			tables.flags = entry->d_un.d_val;
	}
	return tables;
}

static const char *version_name(const struct dynsym *tables, Elf64_Versym version)
{
	const Elf64_Verdef *definition = tables->definitions;
	const Elf64_Verdaux *first_name;

	while (definition && definition->vd_ndx != version)
		definition =
			definition->vd_next
				? (const void *)((const char *)definition + definition->vd_next)
				: NULL;
	if (!definition)
		return "";
	first_name = (const void *)((const char *)definition + definition->vd_aux);
	return tables->strings + first_name->vda_name;
}

bool is_same_name(const char *a, const char *b)
{
	for (; *a && *a == *b; b++)
		a++;
	return *a == *b;
}

static bool matches(const struct dynsym *tables, uint32_t index, const char *name,
		    const char *version)
{
	const Elf64_Sym *symbol = &tables->symbols[index];
	Elf64_Versym its_version = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
	int type = ELF64_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    !is_same_name(tables->strings + symbol->st_name, name))
		return false;
	/* A definition without a version, such as an interposer's, stands for them all. */
	if (!version || its_version == VER_NDX_GLOBAL)
		return !(its_version & VERSION_HIDDEN);
	return is_same_name(version_name(tables, its_version & ~VERSION_HIDDEN), version);
}

static const Elf64_Sym *find_by_gnu_hash(const struct dynsym *tables, const char *name,
					 const char *version)
{
	const struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
		uint64_t filter[];
	} *header = (const void *)tables->gnu_hash;
	const uint32_t *buckets = (const void *)&header->filter[header->filter_words];
	const uint32_t *chains = &buckets[header->bucket_count];
	uint32_t hash = 5381;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	for (uint32_t i = header->bucket_count ? buckets[hash % header->bucket_count] : 0; i; i++) {
		/* A symbol's hash, whose lowest bit marks the end of the chain. */
		uint32_t link = chains[i - header->first_symbol];

		if ((link | 1) == (hash | 1) && matches(tables, i, name, version))
			return &tables->symbols[i];
		if (link & 1)
			break;
	}
	return NULL;
}

/* Few objects have only the old hash table, so it serves just to count the symbols. */
static const Elf64_Sym *find_by_scanning(const struct dynsym *tables, const char *name,
					 const char *version)
{
	for (uint32_t i = 0; i < tables->sysv_hash[1]; i++)
		if (matches(tables, i, name, version))
			return &tables->symbols[i];
	return NULL;
}

const Elf64_Sym *dynsym_lookup(const struct dynsym *tables, const char *name, const char *version)
{
	if (!tables->symbols || !tables->strings)
		return NULL;
	if (tables->gnu_hash)
		return find_by_gnu_hash(tables, name, version);
	return tables->sysv_hash ? find_by_scanning(tables, name, version) : NULL;
}

const Elf64_Sym *dynsym_find(const struct dl_phdr_info *object, const char *name)
{
	const struct dynsym tables = dynsym_of(object);

	return dynsym_lookup(&tables, name, NULL);
}

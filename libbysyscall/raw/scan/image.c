// SPDX-License-Identifier: MIT
#include "image.h"

#include <gelf.h>
#include <string.h>

#include "raw/arch.h"

/* The only form of .eh_frame_hdr that linkers write: 32-bit offsets from the header. */
static const uint8_t unwind_encodings[] = { 1, 0x1b, 0x03, 0x3b };

static int examine(struct image *image, Elf *elf)
{
	bool sound;

	*image = (struct image){ .elf = elf };
	image->bytes = (const uint8_t *)elf_rawfile(elf, &image->size);
	image->header = elf64_getehdr(elf);
	sound = image->bytes && image->header && image->header->e_machine == ELF_MACHINE &&
		image->header->e_phoff % 8 == 0 && image->header->e_shoff % 8 == 0 &&
		(image->segments = elf64_getphdr(elf)) &&
		!elf_getphdrnum(elf, &image->segment_count);

	for (size_t i = 0; sound && i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		sound = !segment->p_filesz ||
			(segment->p_offset <= image->size &&
			 segment->p_filesz <= image->size - segment->p_offset);
	}
	if (sound)
		return 0;
	elf_end(elf);
	return -1;
}

int image_open(struct image *image, int fd)
{
	elf_version(EV_CURRENT);
	return examine(image, elf_begin(fd, ELF_C_READ_MMAP, NULL));
}

int image_open_memory(struct image *image, const void *bytes, size_t size)
{
	elf_version(EV_CURRENT);
	return examine(image, elf_memory((char *)bytes, size));
}

void image_close(struct image *image)
{
	elf_end(image->elf);
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
	for (size_t i = 0; i < image->segment_count; i++)
		if (image->segments[i].p_type == type && image->segments[i].p_filesz)
			return &image->segments[i];
	return NULL;
}

uint64_t image_section(const struct image *image, const char *name)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !strcmp(elf_strptr(image->elf, names, header.sh_name) ?: "", name))
			return header.sh_addr;
	return 0;
}

bool image_dynamic(const struct image *image, size_t index, Elf64_Dyn *entry)
{
	const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);

	if (!segment || index >= segment->p_filesz / sizeof(*entry))
		return false;
	memcpy(entry, image->bytes + segment->p_offset + index * sizeof(*entry), sizeof(*entry));
	return entry->d_tag != DT_NULL;
}

const char *image_dynamic_string(const struct image *image, size_t offset)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
			return elf_strptr(image->elf, header.sh_link, offset) ?: "";
	return "";
}

bool image_relocates_text(const struct image *image)
{
	Elf64_Dyn entry;

	for (size_t i = 0; image_dynamic(image, i, &entry); i++)
		if (entry.d_tag == DT_TEXTREL ||
		    (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL)))
			return true;
	return false;
}

bool image_guards_branches(const struct image *image)
{
	const Elf64_Phdr *segment = image_segment(image, PT_GNU_PROPERTY);
	/* Properties are sorted, and no other of arm64's comes before this one. */
	struct {
		Elf64_Nhdr header;
		char owner[4];
		uint32_t type, size, features;
	} note;

	if (!segment || segment->p_filesz < sizeof(note) || ELF_MACHINE != EM_AARCH64)
		return false;
	memcpy(&note, image->bytes + segment->p_offset, sizeof(note));
	return note.type == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
	       (note.features & GNU_PROPERTY_AARCH64_FEATURE_1_BTI);
}

void image_visit_unwind_table(const struct image *image, address_visitor *visit, void *context)
{
	const Elf64_Phdr *segment = image_segment(image, PT_GNU_EH_FRAME);
	struct {
		uint8_t encodings[4];
		uint32_t frames, count;
	} header;
	int32_t row[2];

	if (!segment || segment->p_filesz < sizeof(header))
		return;
	memcpy(&header, image->bytes + segment->p_offset, sizeof(header));
	if (memcmp(header.encodings, unwind_encodings, sizeof(unwind_encodings)) != 0 ||
	    header.count > (segment->p_filesz - sizeof(header)) / sizeof(row))
		return;
	for (size_t i = 0; i < header.count; i++) {
		memcpy(row, image->bytes + segment->p_offset + sizeof(header) + i * sizeof(row),
		       sizeof(row));
		visit(segment->p_vaddr + row[0], context);
	}
}

/* Returns the address of the function called @name, if it meets one. */
static uint64_t walk_symbols(const struct image *image, const char *name, address_visitor *visit,
			     void *context)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
			continue;
		data = elf_getdata(section, NULL);
		for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
			if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
			    symbol.st_shndx == SHN_UNDEF)
				continue;
			if (visit)
				visit(symbol.st_value, context);
			else if (name &&
				 !strcmp(elf_strptr(image->elf, header.sh_link, symbol.st_name)
						 ?: "",
					 name))
				return symbol.st_value;
		}
	}
	return 0;
}

void image_visit_symbols(const struct image *image, address_visitor *visit, void *context)
{
	walk_symbols(image, NULL, visit, context);
}

uint64_t image_function(const struct image *image, const char *name)
{
	return walk_symbols(image, name, NULL, NULL);
}

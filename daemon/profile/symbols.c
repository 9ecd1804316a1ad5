// SPDX-License-Identifier: MIT
/* From a file and an offset to a name, and to where the return address is. */
#include <bpf/bpf.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "json_text.h"
#include "report.h"

/* DWARF's numbers for the stack pointer. */
#define X86_64_RSP 7
#define ARM64_SP 31

struct object {
	__u64 id;
	char path[PATH_PARTS * PART_SIZE + 1];
	Dwfl_Module *module; /* NULL if the file is gone, or is another by now */
};

static void *objects;
static int paths, root = -1;

void symbols_start(int path_map)
{
	paths = path_map;
}

void symbols_set_root(int folder)
{
	root = folder;
}

static Dwfl_Module *open_module(const char *path, __u64 inode)
{
	/* The standard search would ask debuginfod servers. */
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	int fd = openat(root, path + 1, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Dwfl_Module *module = NULL;
	struct stat file;

	if (fd >= 0 && !fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_ino == inode) {
		Dwfl *session = dwfl_begin(&callbacks);

		module = dwfl_report_elf(session, path, path, fd, 0, true);
		dwfl_report_end(session, NULL, NULL);
	}
	if (fd >= 0 && !module)
		close(fd);
	return module;
}

static int compare_ids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(__u64));
}

static const struct object *object_of(const struct place *place)
{
	struct object **found = tfind(&place->file, &objects, compare_ids), *object;
	struct file_path path;

	if (found)
		return *found;
	if (!place->file || !paths || bpf_map_lookup_elem(paths, &place->file, &path) ||
	    !path.depth)
		return NULL;
	object = allocate(1, sizeof(*object));
	object->id = place->file;
	while (path.depth--)
		strcat(strcat(object->path, "/"), path.parts[path.depth]);
	object->module = open_module(object->path, path.inode);
	tsearch(object, &objects, compare_ids);
	return object;
}

/* As objdump would show it. */
static GElf_Addr address_in(const struct object *object, __u64 offset)
{
	GElf_Addr bias;
	Elf *elf = object->module ? dwfl_module_getelf(object->module, &bias) : NULL;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return offset - segment.p_offset + segment.p_vaddr;
	return offset;
}

static bool is_in(const struct place *place, const char *pattern)
{
	const struct object *object = object_of(place);

	return object && !fnmatch(pattern, basename(object->path), FNM_EXTMATCH);
}

bool is_musl(const struct place *place)
{
	return is_in(place, "@(libc.so|ld-musl-*)");
}

/* Our own wrappers stand where libc's did. */
bool is_shared_libc(const struct place *place)
{
	return is_musl(place) ||
	       is_in(place, "@(libc.so.*|libc-2.*|libpthread[-.]*|libbysyscall?(-io).so*)");
}

static int index_in_frame(Dwarf_Frame *frame)
{
	Dwarf_Op space[3], *cfa, *rule;
	size_t cfa_size, rule_size;
	bool is_arm64;
	long offset;

	if (dwarf_frame_cfa(frame, &cfa, &cfa_size) || cfa_size != 1 || cfa->atom != DW_OP_bregx ||
	    (cfa->number != X86_64_RSP && cfa->number != ARM64_SP) ||
	    dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), space, &rule,
				 &rule_size))
		return -1;
	is_arm64 = cfa->number == ARM64_SP;
	if (!rule_size)
		return is_arm64 ? 0 : -1;
	offset = (long)cfa->number2 + (rule_size == 2 ? (long)rule[1].number : 0);
	return offset >= 0 && offset / 8 + is_arm64 < STACK_WORDS ? (int)(offset / 8 + is_arm64)
								  : -1;
}

int return_address_index(const struct place *site)
{
	const struct object *object = object_of(site);
	Dwarf_Addr bias;
	Dwarf_CFI *table =
		object && object->module ? dwfl_module_eh_cfi(object->module, &bias) : NULL;
	Dwarf_Frame *frame;
	int index;

	if (!table || dwarf_cfi_addrframe(table, address_in(object, site->offset) - 1, &frame))
		return -1;
	index = index_in_frame(frame);
	free(frame);
	return index;
}

json_object *place_describe(const struct place *place)
{
	const struct object *object = object_of(place);
	GElf_Addr address = object ? address_in(object, place->offset) : place->offset;
	json_object *description = json_object_new_object();
	const char *name = NULL;
	GElf_Off within = 0;
	GElf_Sym symbol;

	/* The address is the one after the instruction, and so may be after its function. */
	if (object && object->module)
		name = dwfl_module_addrinfo(object->module, address - 1, &within, &symbol, NULL,
					    NULL, NULL);
	if (name && within >= symbol.st_size)
		name = NULL;
	json_add(description, "object", json_text(object ? object->path : "[no file]"));
	json_add(description, "address", json_object_new_uint64(address));
	json_add(description, "symbol", name ? json_text(name) : NULL);
	json_add(description, "offset", name ? json_object_new_uint64(within + 1) : NULL);
	return description;
}

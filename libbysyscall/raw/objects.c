// SPDX-License-Identifier: MIT
/* Patches each object as it appears, and says when it cannot. */
#include <fcntl.h>
#include <unistd.h>

#include "runtime.h"
#include "signals.h"

#define OWN_FILE "/proc/self/exe"

#ifndef PROT_BTI
#define PROT_BTI 0x10
#endif
#define HWCAP2_BTI (1 << 17)

static struct diversion programs = { .entry = raw_entry, .is_wanted = is_wanted };

static const char *ask_about_code(int fd, const char *path, const struct record **record)
{
	const char *reason = cache_ask(fd, path, ABOUT_CODE, 0, record);

	reason = reason ?: record_string(*record, (*record)->objection);
	if (reason || (*record)->is_go)
		strict_spare_stacks();
	return reason;
}

/* As the kernel or the loader has mapped it. */
static int protection_of(const struct record *record, const Elf64_Phdr *segment)
{
	const bool is_guarded = record->guards_branches && (program_auxval(AT_HWCAP2) & HWCAP2_BTI);

	return PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (is_guarded ? PROT_BTI : 0);
}

static const char *patch_segments(const struct record *record, uintptr_t bias,
				  struct diversion *diversion)
{
	const Elf64_Phdr *segments = record_part(record, record->segments.offset);
	const char *reason = NULL;

	for (const Elf64_Phdr *at = segments; at < segments + record->segments.count; at++) {
		const size_t slack = at->p_vaddr % page_size;
		const struct mapping mapping = { (uint8_t *)(bias + at->p_vaddr - slack),
						 at->p_offset - slack, at->p_filesz + slack,
						 protection_of(record, at) };

		if (at->p_flags & PF_X)
			reason = patch_mapping(record, mapping, diversion) ?: reason;
	}
	return reason;
}

static const char *patch_program(void)
{
	const char *path = OWN_FILE, *reason;
	const struct record *program, *loader;

	if (sys(SYS_faccessat, AT_FDCWD, path, F_OK))
		path = (const char *)program_auxval(AT_EXECFN);
	reason = ask_about_code(AT_FDCWD, path, &program);
	/* Without /proc, the path may be that of a script, or of another file by now. */
	if (!reason && ((program_auxval(AT_ENTRY) - program->entry) % page_size))
		reason = "its file has changed";
	reason = reason
			 ?: patch_segments(program, program_auxval(AT_ENTRY) - program->entry,
					   &programs);
	is_go = program && program->is_go;
	if (reason || !program->interpreter.count)
		return reason;
	return ask_about_code(AT_FDCWD, record_string(program, program->interpreter), &loader)
		       ?: patch_segments(loader, program_auxval(AT_BASE), &programs);
}

/* libc leaves the CPU clocks to the vDSO, so their syscall is in there, unless vdso.c has hidden
 * it. */
static void patch_vdso(void)
{
	const struct record *record;

	/* Not only its code: the kernel will not change the protection of a part. */
	if (vdso_code.start && !is_hooked(SYS_clock_gettime) &&
	    !cache_ask(-1, "", ABOUT_VDSO, 0, &record))
		patch_mapping(record,
			      (struct mapping){ (uint8_t *)vdso_code.start, 0,
						vdso_code.end - vdso_code.start,
						PROT_READ | PROT_EXEC },
			      &programs);
}

static bool has_reported;

/* --strict traps what is left, so there a hook misses nothing. */
void patch_loaded_objects(void)
{
	const char *reason = patch_program();

	patch_vdso();
	has_reported = reason && !plan.strict;
	if (has_reported)
		notice_unpatched(STDERR_FILENO, program_name, reason);
}

void patch_library(const struct bysyscall_call *call)
{
	const struct mapping mapping = { (uint8_t *)call->result, call->args[5], call->args[1],
					 (int)call->args[2] };
	const int fd = (int)call->args[4];
	const struct record *record;
	char magic[SELFMAG] = "";
	const char *reason;

	if (sys(SYS_pread64, fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return;
	reason = ask_about_code(fd, "", &record) ?: patch_mapping(record, mapping, &programs);
	if (!reason || has_reported || plan.strict || !*plan.hook)
		return;
	has_reported = true;
	notice(STDERR_FILENO, "'", program_name, "' has a library that runs unpatched: ", reason,
	       NULL);
}

void patch_hooks_libc(const char *path, uintptr_t base, bool (*is_watched)(long number))
{
	struct diversion hooks = { .entry = raw_hooks_entry, .is_wanted = is_watched };
	const struct record *record;

	if (!cache_ask(AT_FDCWD, path, ABOUT_CODE, 0, &record))
		patch_segments(record, base, &hooks);
}

void patch_report(void)
{
	notice(STDERR_FILENO, DECIMAL(programs.found),
	       " syscall sites found: ", DECIMAL(programs.patched), " patched, ",
	       DECIMAL(programs.needed - programs.patched), " left, ",
	       DECIMAL(programs.found - programs.needed), " not subscribed to", NULL);
}

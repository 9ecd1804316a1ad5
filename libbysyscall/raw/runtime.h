/* SPDX-License-Identifier: MIT */
/*
 * The runtime shares a process with the program, and has no libc. docs/internals.md has the design.
 *
 * Code outside context_run() is on the program's stack, with the program's TLS and vector
 * registers. It must use neither, and must keep its frames small.
 */
#ifndef BYSYSCALL_RAW_RUNTIME_H
#define BYSYSCALL_RAW_RUNTIME_H

#include <elf.h>
#include <signal.h>
#include <sys/mman.h>

#include "compiler.h"
#include "context.h"
#include "inject/follow.h"
#include "inject/notice.h"
#include "record.h"

#pragma GCC visibility push(hidden)

#define PAGE 4096UL
#define ALIGN_UP(size, unit) (((size) + (unit)-1) & -(unit))

struct range {
	const uint8_t *start, *end;
};

static ALWAYS_INLINE bool is_within(const void *address, struct range range)
{
	return (const uint8_t *)address >= range.start && (const uint8_t *)address < range.end;
}

static ALWAYS_INLINE uintptr_t current_tls(void)
{
	uintptr_t base;

	__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

static ALWAYS_INLINE long make_call(const struct bysyscall_call *call)
{
	const long *args = call->args;

	return sys(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline void *map_memory(size_t size)
{
	long address = sys(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return sys_failed(address) ? NULL : (void *)address;
}

/* self.c */
extern struct plan plan;
/* The program has installed a seccomp filter, which our own syscalls might offend. */
extern bool is_sandboxed;
/* Besides our own, the code that may be running for a call. */
extern struct range hook_code, vdso_code;
uint8_t *own_address(uint64_t address);
/* The first with this type and at least these flags. */
const Elf64_Phdr *own_segment(uint32_t type, uint32_t flags);
struct range own_code(void);

/* program.c: what the kernel put on the program's stack. */
extern char program_name[];
void program_start(void);
char **program_environment(void);
uintptr_t program_auxval(uint64_t type);

/* main.c */
void runtime_main(struct frame *unused);

/* entry.S */
extern const uint8_t raw_entry[], raw_lowered[], raw_saved[], raw_framed[], raw_leaving[];
extern const uint8_t raw_left[], raw_unblocked[], raw_called[], raw_sigreturn[], raw_sigreturning[];
extern const uint8_t signal_entry[], signal_lowered[], signal_ignore[], clone_trampolines[];
extern const uint8_t raw_flagged[], raw_answered[], raw_entry_end[];
/* Its tables. With these it answers an id, or calls a hook, by itself. */
struct state;
extern struct state *guesses[GUESSES];	  /* by a hash of a frame's address */
extern uint16_t quick_ids[QUICK_NUMBERS]; /* the id's offset in the slot, and above it its gate's */
extern bysyscall_before *quick_hooks[QUICK_NUMBERS];
extern const uint8_t *clone_returns[TRAMPOLINES];
extern int early_count; /* of signals that were deferred by threads with no frame yet */

/* dispatch.c */
enum action {
	ACTION_PASS,
	ACTION_ANSWER,	/* with call.result */
	ACTION_PERFORM, /* pass, but come back to finish() */
	ACTION_JUMP,	/* pass, never to come back: the stack will be another */
};

/* What the runtime itself does about a call, after the hook has passed it. */
typedef enum action service(struct frame *frame);

struct subscription {
	bysyscall_before *before;
	bysyscall_after *after;
	service *service;
	bool before_is_slow, after_is_slow;
};

/* The last entry stands for all other numbers. */
extern struct subscription subscriptions[BYSYSCALL_NUMBERS + 1];
bool is_wanted(long number);
bool is_hooked(long number);
void dispatch_start(void);
void dispatch(struct frame *frame, uintptr_t token);
void dispatch_passed(struct frame *frame);
void finish(struct frame *frame);

static ALWAYS_INLINE bool is_exec(long number)
{
	return (int)number == SYS_execve || (int)number == SYS_execveat;
}

/* services.c */
void services_start(void);

/* answers.c */
void answers_start(const void *vdso_clock_gettime);

/* cache.c */
void cache_start(void);
/*
 * About the file that fstatat() would find, where an empty @path means @fd itself. Returns NULL, or
 * why there is no record. A record outlasts one more question.
 */
const char *cache_ask(int fd, const char *path, enum question question, uint64_t address,
		      const struct record **record);
/* Of a file beside the runtime's. It holds until the next call. */
const char *helper_path(const char *name);

/* objects.c */
/* Returns its clock_gettime(), or NULL. */
const void *vdso_find(void);
void patch_loaded_objects(void);
/* After this mmap() has succeeded. */
void patch_library(const struct bysyscall_call *call);

/* patch.c */
struct mapping {
	uint8_t *address;
	size_t offset, size;
	int protection;
};

/* Returns NULL, or why the sites that are wanted have been left as they are. */
const char *patch_mapping(const struct record *record, struct mapping mapping);
void patch_report(void);

/* hook.c */
/* Returns false if the hook itself is at fault. Whatever the fault, it has been reported. */
bool hook_load(void);

/* load.c */
/* Maps the file as a loader would, and gives where. Address 0 in it is at the start. */
bool load_file(const char *path, const struct record *record, struct range *loaded);
size_t loaded_size(const struct record *record);

/* hosted.c: starts a libc in the hook's context. Returns NULL, or why it could not. */
struct host;
const char *host_start(struct host *host);

#pragma GCC visibility pop

#endif

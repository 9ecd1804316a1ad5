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

#define ALIGN_UP(size, unit) (((size) + (unit)-1) & -(unit))

struct range {
	const uint8_t *start, *end;
};

static ALWAYS_INLINE bool is_within(const void *address, struct range range)
{
	return (const uint8_t *)address >= range.start && (const uint8_t *)address < range.end;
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
extern size_t page_size;
extern bool is_go; /* the program */
/* The program has installed a seccomp filter, which our own syscalls might offend. */
extern bool is_sandboxed;
/* Besides our own, the code that may be running for a call. */
extern struct range hook_code, vdso_code;
/* With these, an entry.S may answer an id, or call a hook, by itself. */
struct state;
extern struct state *guesses[GUESSES];	  /* by a hash of a frame's address */
extern uint16_t quick_ids[QUICK_NUMBERS]; /* the id's offset in the slot, and above it its gate's */
extern bysyscall_before *quick_hooks[QUICK_NUMBERS];
extern int early_count; /* of signals that were deferred by threads with no frame yet */
uint8_t *own_address(uint64_t address);
/* The first with this type and at least these flags. */
const Elf64_Phdr *own_segment(uint32_t type, uint32_t flags);
struct range own_code(void);

/* program.c: what the kernel put on the program's stack. */
extern char program_name[];
void program_start(void);
char **program_environment(void);
/* On the stack of a program that has yet to start. At AT_NULL if there is none. */
Elf64_auxv_t *auxv_find(uintptr_t stack, uint64_t type);
uintptr_t program_auxval(uint64_t type);

/* main.c */
void runtime_main(struct frame *unused);

/* entry.S, in this order. */
extern const uint8_t raw_entry[], raw_framed[], raw_leaving[], raw_left[], raw_unblocked[];
extern const uint8_t raw_called[], raw_hooks_entry[], signal_entry[], signal_lowered[];
extern const uint8_t signal_ignore[], raw_sigreturn[], raw_entry_end[];

/* dispatch.c */
enum action {
	ACTION_PASS,
	ACTION_ANSWER,	/* with call.result */
	ACTION_PERFORM, /* pass, but come back to finish() */
	ACTION_JUMP,	/* pass, never to come back: the stack will be another */
};

/* What the runtime itself does about a call, after the hook has passed it. */
typedef enum action service(struct frame *frame);

enum pace {
	PACE_FAST, /* where the program stands */
	PACE_LAZY, /* there too, but locked, and in the hook's context from its first import on */
	PACE_SLOW, /* in that context */
};

struct subscription {
	bysyscall_before *before;
	bysyscall_after *after;
	service *service;
	uint8_t before_pace, after_pace;
};

/* The last entry stands for all other numbers. */
extern struct subscription subscriptions[BYSYSCALL_NUMBERS + 1];
/* Whether new tasks come to task_started(). */
extern bool follows_tasks, has_queued_signals;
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
/* What the hook needs, which it says before they start. */
extern bysyscall_new_task *on_new_task;
extern bool greets_tasks, guards_descriptors;
void services_start(void);
void task_started(struct frame *frame);

/* answers.c */
void answers_start(const void *vdso_clock_gettime);

/* vdso.c */
/* Returns its clock_gettime(), or NULL. */
const void *vdso_find(void);
/* Makes the program ask the kernel, and so the hook, for the calls that the hook wants. */
void vdso_hide_hooked(void);

/* descriptors.c: those that a hook opens are its own. */
/* Whether its libc's sites of this number must lead to dispatch_hooks_call(). */
bool descriptors_watch(long number);
void dispatch_hooks_call(struct frame *frame);
/* After a function of the hook's, which may have given the program one as its result. */
void descriptors_settle(struct frame *frame, bool has_result);
/* What the runtime does about the program's close(), close_range(), dup2() and dup3(). */
enum action descriptors_guard(struct frame *frame);
extern int owned_count;

/* imports.c: leads each import through a stub. Returns false if it cannot. */
bool imports_divert(const struct record *record, uintptr_t base);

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
void patch_loaded_objects(void);
void patch_hooks_libc(const char *path, uintptr_t base, bool (*is_watched)(long number));
void patch_report(void);
/* After this mmap() has succeeded. */
void patch_library(const struct bysyscall_call *call);

/* patch.c */
struct mapping {
	uint8_t *address;
	size_t offset, size;
	int protection;
};

/* Where sites are led to, and which. */
struct diversion {
	const uint8_t *entry;
	bool (*is_wanted)(long number);
	size_t found, needed, patched;
};

/* Returns NULL, or why the sites that are wanted have been left as they are. */
const char *patch_mapping(const struct record *record, struct mapping mapping,
			  struct diversion *diversion);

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

// SPDX-License-Identifier: MIT
/*
 * The tracer. When the exec has succeeded, it maps a second dynamic loader into the new program,
 * points the program at that, and leaves. The loader then starts the runtime.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "sys.h"
#include "tracer.h"

#define PAGE_START(address) ((address) & ~4095UL)
#define PAGE_END(address) PAGE_START((address) + 4095)
#define RUNTIME_STACK (8UL << 20)
#define USER_64_BIT_CODE 0x33
#define SYSCALL_OPCODE 0x050f

#define EXEC_STOP (SIGTRAP | PTRACE_EVENT_EXEC << 8)
#define SYSCALL_STOP (SIGTRAP | 0x80)

#define trace(request, ...) sys(SYS_ptrace, request, tracer->target, __VA_ARGS__)

/* Resumes with @request after any other stop. Returns false if the program has died. */
static bool wait_for(struct tracer *tracer, int wanted, int request)
{
	for (;;) {
		int status = 0, stop;
		long pid = sys(SYS_wait4, -1, &status, __WALL);

		if (pid < 0 || !WIFSTOPPED(status))
			return false;
		tracer->target = (int)pid; /* exec gives a thread its leader's id */
		stop = status >> 8;
		if (stop == wanted)
			return true;
		trace(request, 0, stop >> 8 ? 0 : stop);
	}
}

static bool run_to_syscall_stop(struct tracer *tracer)
{
	return !trace(PTRACE_SYSCALL, 0, 0) && wait_for(tracer, SYSCALL_STOP, PTRACE_SYSCALL);
}

/* Needs a syscall instruction at start->rip. */
static long call_remotely(struct tracer *tracer, const struct user_regs_struct *start, long number,
			  const unsigned long args[6])
{
	struct user_regs_struct registers = *start;
	long result = -ESRCH;

	registers.rax = number;
	registers.rdi = args[0];
	registers.rsi = args[1];
	registers.rdx = args[2];
	registers.r10 = args[3];
	registers.r8 = args[4];
	registers.r9 = args[5];
	/* One stop on the way in, and one on the way out. */
	if (!trace(PTRACE_SETREGS, 0, &registers) && run_to_syscall_stop(tracer) &&
	    run_to_syscall_stop(tracer)) /* NOLINT(misc-redundant-expression) */
		trace(PTRACE_PEEKUSER, offsetof(struct user_regs_struct, rax), &result);
	return result;
}

#define remote(number, ...) call_remotely(tracer, start, number, (unsigned long[6]){ __VA_ARGS__ })

static bool write_remotely(struct tracer *tracer, unsigned long address, const void *bytes,
			   size_t size)
{
	struct iovec from = { (void *)bytes, size }, to = { (void *)address, size };

	return sys(SYS_process_vm_writev, tracer->target, &from, 1, &to, 1, 0) == (long)size;
}

static bool map_segment(struct tracer *tracer, const struct user_regs_struct *start,
			unsigned long base, long fd, const Elf64_Phdr *segment)
{
	static const char zeroes[4096];
	unsigned long first = base + PAGE_START(segment->p_vaddr);
	unsigned long end = base + segment->p_vaddr + segment->p_filesz;
	int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);

	return !sys_failed(remote(SYS_mmap, first, end - first, protection, MAP_PRIVATE | MAP_FIXED,
				  fd, PAGE_START(segment->p_offset))) &&
	       (segment->p_memsz == segment->p_filesz ||
		write_remotely(tracer, end, zeroes, PAGE_END(end) - end));
}

/* The loader's image begins at @base, and its stack ends there. Returns the stack pointer. */
static unsigned long link_boot(struct tracer *tracer, unsigned long base)
{
	struct boot *boot = &tracer->boot;
	unsigned long at = (base - sizeof(*boot)) & ~15UL;

	boot->argc = 2;
	boot->argv[0] = at + offsetof(struct boot, loader);
	boot->argv[1] = at + offsetof(struct boot, plan.runtime);
	boot->envp[0] = at + offsetof(struct boot, tunables);
	boot->headers = (Elf64_auxv_t){ AT_PHDR, { base + tracer->loader.e_phoff } };
	boot->header_count = (Elf64_auxv_t){ AT_PHNUM, { tracer->loader.e_phnum } };
	boot->entry = (Elf64_auxv_t){ AT_ENTRY, { base + tracer->loader.e_entry } };
	boot->random = (Elf64_auxv_t){ AT_RANDOM, { at + offsetof(struct boot, random_bytes) } };
	boot->plan_address = (Elf64_auxv_t){ AT_PLAN, { at + offsetof(struct boot, plan) } };
	return at;
}

/* On success, leaves in @start how to start the loader. */
static bool map_loader(struct tracer *tracer, struct user_regs_struct *start)
{
	const Elf64_Phdr *last = &tracer->segments[tracer->segment_count - 1];
	long region = remote(SYS_mmap, 0, RUNTIME_STACK + last->p_vaddr + last->p_memsz,
			     PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1);
	unsigned long base = region + RUNTIME_STACK, stack = link_boot(tracer, base);
	bool mapped = true;
	long fd;

	if (sys_failed(region) ||
	    !write_remotely(tracer, stack, &tracer->boot, sizeof(tracer->boot)))
		return false;
	fd = remote(SYS_openat, AT_FDCWD, tracer->boot.argv[0], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	for (size_t i = 0; i < tracer->segment_count && mapped; i++)
		mapped = map_segment(tracer, start, base, fd, &tracer->segments[i]);
	remote(SYS_close, fd);
	if (mapped) {
		start->rip = tracer->boot.entry.a_un.a_val;
		start->rsp = stack;
	}
	return mapped;
}

static bool inject(struct tracer *tracer)
{
	const uint64_t every_signal = ~0ULL;
	struct plan *plan = &tracer->boot.plan;
	struct user_regs_struct start = { .cs = 0 };
	unsigned long first_word = 0;
	bool mapped;

	/* The exec stop comes before execve() has returned. */
	if (!run_to_syscall_stop(tracer) || trace(PTRACE_GETREGS, 0, &start) ||
	    start.cs != USER_64_BIT_CODE || trace(PTRACE_PEEKTEXT, start.rip, &first_word) ||
	    trace(PTRACE_GETSIGMASK, sizeof(every_signal), &plan->signal_mask) ||
	    trace(PTRACE_POKETEXT, start.rip, SYSCALL_OPCODE))
		return false;
	plan->entry = start.rip;
	plan->stack = start.rsp;
	plan->tracer = tracer->pid;

	trace(PTRACE_SETSIGMASK, sizeof(every_signal), &every_signal);
	mapped = map_loader(tracer, &start);
	if (!mapped)
		trace(PTRACE_SETSIGMASK, sizeof(every_signal), &plan->signal_mask);
	trace(PTRACE_POKETEXT, plan->entry, first_word);
	trace(PTRACE_SETREGS, 0, &start);
	return mapped;
}

/* After a vfork, the mapping is in a parent that lives on. It is also our stack. */
static _Noreturn void unmap_and_exit(struct tracer *tracer)
{
	__asm__ volatile("syscall; xor %%edi, %%edi; mov %[exit], %%eax; syscall"
			 :
			 : "a"(SYS_munmap), "D"(tracer),
			   "S"(sizeof(*tracer)), [exit] "i"(SYS_exit));
	__builtin_unreachable();
}

int trace_exec(void *argument)
{
	struct tracer *tracer = argument;

	while (!__atomic_load_n(&tracer->may_attach, __ATOMIC_ACQUIRE))
		sys(SYS_futex, &tracer->may_attach, FUTEX_WAIT, 0);
	if (trace(PTRACE_SEIZE, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD))
		return 1;
	sys(SYS_set_tid_address, NULL);
	tracer->is_attached = true;
	__atomic_store_n(&tracer->attaching, 0, __ATOMIC_RELEASE);
	sys(SYS_futex, &tracer->attaching, FUTEX_WAKE, 1);

	if (wait_for(tracer, EXEC_STOP, PTRACE_CONT)) {
		if (!inject(tracer))
			sys(SYS_write, 2, tracer->fallback_message,
			    tracer->fallback_message_length);
		trace(PTRACE_DETACH, 0, 0);
	}
	unmap_and_exit(tracer);
}

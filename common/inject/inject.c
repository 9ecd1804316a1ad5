// SPDX-License-Identifier: MIT
/*
 * The tracer. When the exec has succeeded, it maps the runtime's file into the new program, points
 * the program at that, and leaves. Every stop costs two context switches, so the runtime does the
 * rest itself.
 */
#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "notice.h"
#include "task.h"
#include "tracer.h"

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
		if (stop >> 8 != PTRACE_EVENT_STOP)
			trace(request, 0, stop);
		else /* A program that has been stopped stays so, until SIGCONT. */
			trace(WSTOPSIG(status) == SIGTRAP ? request : PTRACE_LISTEN, 0, 0);
	}
}

static bool run_to_syscall_stop(struct tracer *tracer)
{
	return !trace(PTRACE_SYSCALL, 0, 0) && wait_for(tracer, SYSCALL_STOP, PTRACE_SYSCALL);
}

/* With PTRACE_GETREGSET or PTRACE_SETREGSET. A 32-bit program has fewer. */
static bool move_registers(struct tracer *tracer, int request, struct user_regs_struct *registers)
{
	struct iovec all = { registers, sizeof(*registers) };

	return !trace(request, NT_PRSTATUS, &all) && all.iov_len == sizeof(*registers);
}

static void set_arguments(struct user_regs_struct *registers, const unsigned long args[6])
{
	unsigned long long *const places[] = { ARGUMENTS(*registers) };

	for (int i = 0; i < 6; i++)
		*places[i] = args[i];
}

/* Needs a syscall instruction at the start. */
static long call_remotely(struct tracer *tracer, const struct user_regs_struct *start, long number,
			  const unsigned long args[6])
{
	struct user_regs_struct registers = *start;

	registers.NUMBER = number;
	set_arguments(&registers, args);
	/* One stop on the way in, and one on the way out. */
	if (move_registers(tracer, PTRACE_SETREGSET, &registers) && run_to_syscall_stop(tracer) &&
	    run_to_syscall_stop(tracer) && /* NOLINT(misc-redundant-expression) */
	    move_registers(tracer, PTRACE_GETREGSET, &registers))
		return (long)registers.RESULT;
	return -ESRCH;
}

#define remote(number, ...) call_remotely(tracer, start, number, (unsigned long[6]){ __VA_ARGS__ })

static bool write_remotely(struct tracer *tracer, unsigned long address, const void *bytes,
			   size_t size)
{
	struct iovec from = { (void *)bytes, size }, to = { (void *)address, size };

	return sys(SYS_process_vm_writev, tracer->target, &from, 1, &to, 1, 0) == (long)size;
}

/*
 * On success, leaves in @start a call of the runtime's entry point. Its arguments are the plan and
 * a descriptor of its file, which is mapped from its start for HEADROOM bytes.
 */
static const char *map_runtime(struct tracer *tracer, struct user_regs_struct *start)
{
	const unsigned long plan = (start->SP - sizeof(tracer->plan)) & -16;
	long fd, base, entry = 0;

	if (!write_remotely(tracer, plan - START_STACK, &entry, sizeof(entry)) ||
	    !write_remotely(tracer, plan, &tracer->plan, sizeof(tracer->plan)))
		return "its stack is too small, or process_vm_writev() is denied";
	fd = remote(SYS_openat, AT_FDCWD, plan + offsetof(struct plan, runtime),
		    O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return "it cannot open the runtime";
	base = remote(SYS_mmap, 0, HEADROOM, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);
	if (sys_failed(base) ||
	    trace(PTRACE_PEEKDATA, base + offsetof(Elf64_Ehdr, e_entry), &entry)) {
		remote(SYS_close, fd);
		return base == -ENOMEM ? NO_HEADROOM : "it cannot map the runtime";
	}
	start->PC = base + entry;
	start->SP = plan - FIRST_CALL_SLACK;
	set_arguments(start, (unsigned long[6]){ plan, fd });
	return NULL;
}

static const char *inject(struct tracer *tracer)
{
	struct plan *plan = &tracer->plan;
	struct user_regs_struct start = { .PC = 0 };
	unsigned long first_word = 0;
	const char *failure;

	/* The exec stop comes before execve() has returned. */
	if (!run_to_syscall_stop(tracer) || !move_registers(tracer, PTRACE_GETREGSET, &start) ||
	    trace(PTRACE_PEEKTEXT, start.PC, &first_word) ||
	    trace(PTRACE_POKETEXT, start.PC, SYSCALL_INSTRUCTION))
		return "the runtime could not be put into it";
	plan->entry = start.PC;
	plan->stack = start.SP;
	plan->tracer = tracer->pid;

	failure = map_runtime(tracer, &start);
	trace(PTRACE_POKETEXT, plan->entry, first_word);
	move_registers(tracer, PTRACE_SETREGSET, &start);
	return failure;
}

/* On the program's stderr, since we have none. If the program is dead, that fails, as it should. */
static void explain(struct tracer *tracer, const char *failure)
{
	long fd = sys(SYS_pidfd_getfd, sys(SYS_pidfd_open, tracer->target, 0), STDERR_FILENO, 0);

	notice_unpatched((int)fd, tracer->name, failure);
	sys(SYS_close, fd);
}

/* Not for long, in case the program has died. */
static void await_release(void)
{
	const uint64_t release = SIGNAL_BIT(TRACER_RELEASE);

	sys(SYS_rt_sigtimedwait, &release, NULL, &(struct timespec){ .tv_nsec = 100000000 },
	    sizeof(release));
}

static const char *attach(struct tracer *tracer)
{
	while (!__atomic_load_n(&tracer->may_attach, __ATOMIC_ACQUIRE))
		sys(SYS_futex, &tracer->may_attach, FUTEX_WAIT, 0);
	if (trace(PTRACE_SEIZE, 0, PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD))
		return "it is being traced already, or ptrace is denied";
	return NULL;
}

int trace_exec(void *argument)
{
	struct tracer *tracer = argument;
	const char *failure;

	tracer->refusal = why_files_are_unpatchable(tracer) ?: attach(tracer);
	if (tracer->refusal)
		return 1;
	sys(SYS_set_tid_address, NULL);
	__atomic_store_n(&tracer->attaching, 0, __ATOMIC_RELEASE);
	sys(SYS_futex, &tracer->attaching, FUTEX_WAKE, 1);

	if (wait_for(tracer, EXEC_STOP, PTRACE_CONT)) {
		failure = inject(tracer);
		if (failure)
			explain(tracer, failure);
		else if (!trace(PTRACE_DETACH, 0, 0))
			await_release();
	}
	/* If the program is still traced, our exit resumes it: after our SIGCHLD, not before.
	 * After a vfork, our mapping is in a parent that lives on. */
	task_unmap_and_exit(tracer, sizeof(*tracer));
}

// SPDX-License-Identifier: MIT
/*
 * Every libc, and Go, makes the syscall where the vDSO lacks a function. So those that a hook wants
 * are taken out of its symbol table before the program looks, and we call them for what it passes.
 */
#include <time.h>

#include "core/calls/buffers.h"
#include "core/symbols/dynsym.h"
#include "runtime.h"

#ifndef SYS_time
#define SYS_time (-1)
#endif

/* The clocks that it reads with no syscall. */
#define ITS_CLOCKS                                                                        \
	(1 << CLOCK_REALTIME | 1 << CLOCK_MONOTONIC | 1 << CLOCK_MONOTONIC_RAW |          \
	 1 << CLOCK_REALTIME_COARSE | 1 << CLOCK_MONOTONIC_COARSE | 1 << CLOCK_BOOTTIME | \
	 1 << CLOCK_TAI)

#define FOR_EACH_FUNCTION(X) \
	X(clock_gettime) X(gettimeofday) X(time) X(clock_getres) X(getcpu) X(getrandom)
#define ENUMERATOR(name) VDSO_##name,
#define ROW(name) { VDSO_PREFIX #name, SYS_##name, NULL },

enum {
	FOR_EACH_FUNCTION(ENUMERATOR) FUNCTIONS
};

static struct function {
	const char *name;
	int number;
	long (*code)(long first, long second);
} functions[] = { FOR_EACH_FUNCTION(ROW) };

static struct dynsym tables;
static service *next_clock_service;

const void *vdso_find(void)
{
	const Elf64_Ehdr *header = (const void *)program_auxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	vdso_code.start = (const uint8_t *)header;
	vdso_code.end = vdso_code.start + header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	tables = dynsym_of(&(struct dl_phdr_info){
		.dlpi_addr = (uintptr_t)header,
		.dlpi_phdr = (const void *)(vdso_code.start + header->e_phoff),
		.dlpi_phnum = header->e_phnum });
	for (struct function *at = functions; at < functions + FUNCTIONS; at++) {
		const Elf64_Sym *symbol = dynsym_lookup(&tables, at->name, NULL);

		at->code = symbol ? (const void *)(vdso_code.start + symbol->st_value) : NULL;
	}
	return functions[VDSO_clock_gettime].code;
}

/* For another address, the kernel would give EFAULT where the vDSO faults. */
static bool is_safe(long pointer)
{
	return stack_distance((void *)pointer) < NEARBY_STACK;
}

/* With no clock source that it can read, the vDSO comes back here by a syscall of its own. */
static enum action call_if(bool is_possible, struct frame *frame, int which)
{
	struct bysyscall_call *call = &frame->call;

	if (!is_possible || !functions[which].code || is_within(frame->site, vdso_code))
		return ACTION_PASS;
	call->result = functions[which].code(call->args[0], call->args[1]);
	if (which != VDSO_time)
		call->result = (int)call->result;
	return ACTION_ANSWER;
}

static enum action serve_clock(struct frame *frame)
{
	const long *args = frame->call.args;

	if ((unsigned int)args[0] <= CLOCK_TAI && (ITS_CLOCKS >> (unsigned int)args[0] & 1))
		return call_if(is_safe(args[1]), frame, VDSO_clock_gettime);
	return next_clock_service ? next_clock_service(frame) : ACTION_PASS;
}

static enum action serve_gettimeofday(struct frame *frame)
{
	return call_if(is_safe(frame->call.args[0]) && !frame->call.args[1], frame,
		       VDSO_gettimeofday);
}

static enum action serve_time(struct frame *frame)
{
	return call_if(!frame->call.args[0] || is_safe(frame->call.args[0]), frame, VDSO_time);
}

static bool is_to_be_hidden(const struct function *function)
{
	return function->code && is_hooked(function->number);
}

/* On x86-64 each also has its name without the prefix. */
static void hide(const struct function *function)
{
	const char *const names[] = { function->name, function->name + strlen(VDSO_PREFIX) };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		Elf64_Sym *symbol = (Elf64_Sym *)dynsym_lookup(&tables, names[i], NULL);

		if (symbol)
			symbol->st_value = symbol->st_shndx = SHN_UNDEF;
	}
}

void vdso_hide_hooked(void)
{
	static service *const services[FUNCTIONS] = { serve_clock, serve_gettimeofday, serve_time };
	const size_t size = vdso_code.end - vdso_code.start;
	bool is_writable = false, is_needed = false;

	next_clock_service = subscriptions[SYS_clock_gettime].service;
	for (int i = 0; i < FUNCTIONS; i++) {
		if (!is_to_be_hidden(&functions[i]))
			continue;
		if (!is_needed)
			is_writable = !sys(SYS_mprotect, vdso_code.start, size,
					   PROT_READ | PROT_WRITE | PROT_EXEC);
		is_needed = true;
		if (is_writable)
			hide(&functions[i]);
		subscriptions[functions[i].number].service = services[i];
	}
	if (is_writable)
		sys(SYS_mprotect, vdso_code.start, size, PROT_READ | PROT_EXEC);
	/* Where it is sealed, the program must do without all of it. */
	else if (is_needed)
		auxv_find(plan.stack, AT_SYSINFO_EHDR)->a_type = AT_IGNORE;
}

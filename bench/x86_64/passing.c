// SPDX-License-Identifier: MIT
/*
 * Usage: passing getuid|getgid
 *
 * Prints the nanoseconds of an inline syscall, and of the same loop copied to where nobody patches.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "../programs/timing.h"

#define LOOP_SIZE 64
#define SYSCALL_LOOP(name, number)                                                           \
	__asm__(".text; .balign 64; .type " #name ", @function; " #name ": .cfi_startproc\n" \
		"1: mov $" #number ", %eax; syscall; dec %rdi; jnz 1b; ret; .cfi_endproc\n"  \
		".section .rodata; " #name "_copy: 1: mov $" #number                         \
		", %eax; syscall; dec %rdi; jnz 1b; ret\n"                                   \
		".space 64; .text");                                                         \
	timed_loop name;                                                                     \
	extern const char name##_copy[]

SYSCALL_LOOP(loop_getuid, 102);
SYSCALL_LOOP(loop_getgid, 104);

int main(int argc, char **argv)
{
	int uid = argc > 1 && !strcmp(argv[1], "getuid");
	void *copy =
		mmap(NULL, LOOP_SIZE, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	double costs[2];

	memcpy(copy, uid ? loop_getuid_copy : loop_getgid_copy, LOOP_SIZE);
	time_pair((timed_loop *[]){ uid ? loop_getuid : loop_getgid, (timed_loop *)copy }, costs);
	printf("%f %f\n", costs[0], costs[1]);
	return 0;
}

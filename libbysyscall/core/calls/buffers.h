/* SPDX-License-Identifier: MIT */
/*
 * The kernel answers a bad pointer with EFAULT, where we would crash. So we write only into the
 * nearby stack, and into pages that the kernel has lately written for this thread.
 */
#ifndef BYSYSCALL_BUFFERS_H
#define BYSYSCALL_BUFFERS_H

#include <stddef.h>
#include <stdint.h>

#include "compiler.h"
#include "sys.h"

#define NEARBY_STACK 8192
#define PROVEN_PAGES 8

/* The last address in each. */
extern THREAD_LOCAL uintptr_t proven_pages[PROVEN_PAGES] __attribute__((visibility("hidden")));

static ALWAYS_INLINE uintptr_t *proven_entry(uintptr_t address)
{
	return &proven_pages[address / SMALLEST_PAGE % PROVEN_PAGES];
}

static ALWAYS_INLINE bool page_is_proven(uintptr_t address)
{
	return *proven_entry(address) == (address | (SMALLEST_PAGE - 1));
}

/* Below NEARBY_STACK if the buffer is nearby. Several can be or-ed, and compared once. */
static ALWAYS_INLINE uintptr_t stack_distance(const void *buffer)
{
	return (uintptr_t)buffer - arch_stack_pointer();
}

static ALWAYS_INLINE bool buffer_is_sound(const void *buffer, size_t size)
{
	return likely(stack_distance(buffer) < NEARBY_STACK) ||
	       (page_is_proven((uintptr_t)buffer) && page_is_proven((uintptr_t)buffer + size - 1));
}

void buffer_was_written(const void *buffer, size_t size) __attribute__((visibility("hidden")));

#endif

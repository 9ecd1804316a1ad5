// SPDX-License-Identifier: MIT
#include "buffers.h"

THREAD_LOCAL uintptr_t proven_pages[PROVEN_PAGES];

void buffer_was_written(const void *buffer, size_t size)
{
	uintptr_t first = (uintptr_t)buffer, last = first + size - 1;

	*proven_entry(first) = first | (SMALLEST_PAGE - 1);
	*proven_entry(last) = last | (SMALLEST_PAGE - 1);
}

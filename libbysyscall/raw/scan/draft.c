// SPDX-License-Identifier: MIT
#include "scan.h"

void draft_align(struct draft *draft)
{
	while (ftell(draft->stream) % sizeof(uint64_t) && fputc(0, draft->stream) != EOF)
		continue;
}

struct span draft_add(struct draft *draft, const void *items, size_t size, size_t count)
{
	struct span span;

	draft_align(draft);
	span = (struct span){ ftell(draft->stream), count };
	if (count)
		fwrite(items, size, count, draft->stream);
	return span;
}

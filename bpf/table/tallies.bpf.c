// SPDX-License-Identifier: MIT OR GPL-2.0
#include "tallies.bpf.h"

/* Global, so that the verifier walks it once. */
__noinline int share_add(const struct share *share, int change)
{
	__u32(*chunk)[CHUNK_SIZE / sizeof(__u32)];

	if (!share || !share->reset_time || share->reset_time != reset_time_of(share->table))
		return 0;
	chunk = chunk_of(share->table, share->offset / CHUNK_SIZE);
	if (chunk)
		ordered_add(element(*chunk, share->offset / sizeof(__u32)), change);
	return 0;
}

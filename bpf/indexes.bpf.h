/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Allocates the indexes of slots. Only slots.bpf.c uses this. */
#ifndef BYSYSCALL_INDEXES_BPF_H
#define BYSYSCALL_INDEXES_BPF_H

#include "kernel.h"

__hidden bool index_take(__u32 *index);
__hidden int index_return(__u32 index);
__hidden __u32 index_limit(void);

#endif

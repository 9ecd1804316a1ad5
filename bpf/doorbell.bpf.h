/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_DOORBELL_BPF_H
#define BYSYSCALL_DOORBELL_BPF_H

#include "doorbell.h"
#include "kernel.h"

__hidden int doorbell_open(void);
/* @request is the user's address of a struct ring. */
__hidden int doorbell_answer(__u64 request);

#endif

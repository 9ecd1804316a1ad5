/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_PLACES_H
#define BYSYSCALL_PLACES_H

#include "kernel.h"

#include "abi/profile.h"

__hidden int send_sample(struct task_struct *task, const struct pt_regs *regs,
			 const struct site_key *key, __u64 weight);

#endif

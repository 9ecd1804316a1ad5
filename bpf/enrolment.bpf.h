/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_ENROLMENT_BPF_H
#define BYSYSCALL_ENROLMENT_BPF_H

#include "kernel.h"
#include "layout.h"

/* All zero for a client that opens the host's table by itself. */
struct admission {
	__u32 table;
	/* It has been told what its filters refuse, when it had this many. */
	__u32 is_vetted, filter_count;
};

__hidden int enrolment_open(void);
__hidden int enrolment_close(void);
__hidden bool enrolment_is_closed(void);
__hidden __u64 enrolment_instance(__u32 table);
__hidden enum enrol_result enrol_current(struct enrolment *call, const struct admission *admission);

#endif

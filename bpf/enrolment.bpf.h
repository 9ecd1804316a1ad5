/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_ENROLMENT_BPF_H
#define BYSYSCALL_ENROLMENT_BPF_H

#include "kernel.h"
#include "layout.h"

__hidden int enrolment_open(void);
__hidden int enrolment_close(void);
__hidden enum enrol_result enrol_current(struct enrolment *call);

#endif

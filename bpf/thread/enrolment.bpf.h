/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#ifndef BYSYSCALL_ENROLMENT_BPF_H
#define BYSYSCALL_ENROLMENT_BPF_H

#include "kernel.h"

/* @request is the user's address of a struct enrol_request. */
__hidden int enrolment_answer(__u64 request);

#endif

/* SPDX-License-Identifier: MIT */
/* What this kernel can do. Each is found by trying, since distributions backport and restrict. */
#ifndef BYSYSCALL_KERNEL_FEATURES_H
#define BYSYSCALL_KERNEL_FEATURES_H

#include <stdbool.h>

enum feature {
	/* No BPF program of ours loads without these. */
	FEATURE_BPF,
	FEATURE_BPF_RIGHTS,
	FEATURE_SYSCALL_PROGRAMS,
	FEATURE_BPF_LOOP,
	FEATURE_BTF,

	FEATURE_FENTRY,
	FEATURE_PATH_TRACEPOINTS,
	FEATURE_RING_TRACEPOINTS,
	FEATURE_OLD_RING_TRACEPOINT,
	FEATURE_OVERLAYS,
	FEATURE_USERS_OPEN_PINS,
	FEATURE_LAZY_MAPPINGS,
	FEATURE_VDSO_GETRANDOM,
	FEATURE_IO_URING,
	FEATURE_USER_DISPATCH,
	FEATURE_COUNT
};

bool kernel_has(enum feature feature);
/* These return -1 after a message that says what is lacking, and what to do. */
int kernel_require(enum feature feature);
int kernel_require_bpf(void);

#endif

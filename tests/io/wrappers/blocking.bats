#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The list of waits comes from libc, and not from memory.

load ../../support/common

@test "each function of libc's that may block is wrapped" {
	needs objdump readelf nm cc
	[[ $(uname -m) == x86_64 ]] || skip "the search reads only x86-64 code"
	libc=$(ldd /bin/sh | grep -o '/[^ ]*/libc\.so\.6')
	run -0 python3 -B "$BATS_TEST_DIRNAME/blocking.py" "$libc" "$BATS_TEST_DIRNAME/never_waiting"
	grep -qx read <<<"$output" || skip "this libc passes its syscalls' numbers to a common function"
	for found in sem_clockwait fgets getpwnam pthread_mutex_lock; do grep -qx $found <<<"$output"; done
	wrapped=$(nm -DP --defined-only "$BUILD/libbysyscall-io.so" | sed 's/[@ ].*//')
	run -1 grep -vxFf <(echo "$wrapped") <<<"$output"
}

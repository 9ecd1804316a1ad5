#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A kernel too old for the design.

load ../support/common

@test "start names the missing feature and the minimum version, and leaves nothing" {
	run -1 bysyscall
	refused "lacks BPF syscall programs"
	has "Linux 5.19"
	[[ ! -e /run/bysyscall && ! -e /sys/fs/bpf/bysyscall ]]
	run -3 bysyscall status
}

@test "preloaded programs fall back, silently" {
	run -0 env LD_PRELOAD="$LIBRARY" getpid 1000
	[[ ${#lines[@]} == 1 ]]
	[[ $(as_user bysyscall run python3 -c 'import os; print(os.getresuid())') == "(65534, 65534, 65534)" ]]
	sleep 1 | bysyscall run "$FIXTURES/client"
}

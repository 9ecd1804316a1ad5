#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The preload's own tests, with the raw runtime in the process.

load ../support/common

passes() {
	for suite in "${@:2}"; do
		run -0 env WRAPPER="$1" "$BUILD/tests/runner" "$BUILD/tests/${suite}_test"
		[[ $output == "ok 1 "* && $output != *"not ok"* ]]
	done
}

@test "--raw alone gives true answers through every change of a task" {
	passes "LD_PRELOAD= bysyscall run --raw --" fork creds walk
}

@test "forks and signals work while a hook watches every call" {
	passes "bysyscall run --hook $BUILD/tests/raw/watch.so --" fork host
}

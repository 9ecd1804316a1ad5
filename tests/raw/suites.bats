#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The preload's own tests, with the raw runtime in the process.

load ../support/common

@test "--raw alone gives true answers through every change of a task" {
	WRAPPER="LD_PRELOAD= bysyscall run --raw --" suites_pass identity/fork identity/creds identity/walk
}

@test "forks and signals work while a hook watches every call" {
	WRAPPER="bysyscall run --hook $BUILD/tests/raw/fixtures/watch.so --" suites_pass identity/fork library/host
}

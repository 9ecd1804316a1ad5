#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The tests of exactness again, in the ways that their own run does not take.

load support/common

@test "answers are as exact when threads wait until they are hot" {
	WRAPPER=BYSYSCALL_ENROL=hot suites_pass calls creds fork walk seccomp
	WRAPPER=BYSYSCALL_ENROL=hot CASES='*_seen' suites_pass light
}

@test "CPU time is as exact when threads wait until they are hot" {
	WRAPPER=BYSYSCALL_ENROL=hot suites_pass cputime
}

@test "the syscall hook sees what the light hooks do" {
	start
	[[ $(status_of .light_hooks) == true ]] || skip "the light hooks are not in use"
	HOOKS=tracepoint suites_pass creds seccomp walk light enrol
}

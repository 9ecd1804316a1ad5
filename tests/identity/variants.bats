#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The tests of exactness again, in the ways that their own run does not take.

load ../support/common

@test "answers are as exact when threads wait until they are hot" {
	WRAPPER=BYSYSCALL_ENROL=hot suites_pass identity/calls identity/creds identity/fork identity/walk seccomp/seccomp
	WRAPPER=BYSYSCALL_ENROL=hot CASES='*_seen' suites_pass identity/light
}

@test "CPU time is as exact when threads wait until they are hot" {
	WRAPPER=BYSYSCALL_ENROL=hot suites_pass cputime/cputime
}

@test "the syscall hook sees what the light hooks do" {
	start
	[[ $(status_of .light_hooks) == true ]] || skip "the light hooks are not in use"
	HOOKS=tracepoint suites_pass identity/creds seccomp/seccomp identity/walk identity/light identity/enrol
}

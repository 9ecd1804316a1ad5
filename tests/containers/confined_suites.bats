#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The tests of exactness again, through the broker. Docker's filter would refuse their namespaces.

load ../support/common
load ../support/broker

setup() {
	export CANNOT_COMMAND=1
	start_broker
}

teardown() { stop_broker; }

@test "ids are as exact under a filter that kills bpf()" {
	WRAPPER="$CONFINE bpf" suites_pass identity/calls identity/creds identity/fork identity/walk
}

@test "ids are as exact in a container" {
	WRAPPER="$CONTAIN $CONFINE bpf" suites_pass identity/calls identity/creds identity/fork identity/walk
}

@test "CPU time and reads are as exact in a container" {
	WRAPPER="$CONTAIN $CONFINE bpf" suites_pass cputime/cputime io/files/read
}

@test "a confined client is served when no hook follows its ids" {
	HOOKS=tracepoint WRAPPER="$CONFINE bpf" CASES='calls_pid_*' suites_pass identity/calls
	HOOKS=tracepoint WRAPPER="$CONFINE bpf" CASES='*_works_alone' suites_pass cputime/cputime
}

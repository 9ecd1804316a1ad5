#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Set-ups that would otherwise do nothing, or something else, in silence.

load ../support/common

teardown() { bysyscall stop >/dev/null; }

@test "a bare bysyscall keeps the daemon's options, and a start says that it widens access" {
	start --group 12345 --calls pid --slots 2000
	before=$(status_of '[.group, .call_groups, .slots.total]')
	run -0 bysyscall
	has "already running"
	[[ $(status_of '[.group, .call_groups, .slots.total]') == "$before" ]]
	run -0 bysyscall start --calls pid
	has "every user is now served"
	[[ $(status_of .group) == null ]]
	run -0 bysyscall start --calls pid --group 12345
	[[ $output != *wide* ]]
}

@test "repeated --calls add up, and all means all" {
	start --calls pid --calls cputime
	[[ $(status_of '.call_groups | join(",")') == pid,cputime ]]
	start --calls ' All,'
	[[ $(status_of '.call_groups | join(",")') == pid,creds,cputime,files* ]]
	BYSYSCALL_CALLS=all run -0 bysyscall run --stats "$BUILD/getpid" 10
	has "getpid: bypassed 10 times"
}

@test "run says in one line when it can do nothing" {
	for options in "" --io=read; do
		run -0 bysyscall run $options -- true
		refused "no daemon is running"
	done
	run -0 bysyscall run --io coalesce -- true
	[[ -z $output ]]
	start
	run -0 bysyscall run -- true
	[[ -z $output ]]
	run -0 bysyscall run --io coalesce -- "$FIXTURES/nothing-static"
	refused "is static"
}

@test "logging reports mistakes in the environment" {
	run -0 env BYSYSCALL_LOG=inof LD_PRELOAD="$LIBRARY" true
	refused "BYSYSCALL_LOG is neither info nor off"
	run -0 env BYSYSCALL_LOG=OFF BYSYSCALL_IO=bach LD_PRELOAD="$LIBRARY" true
	[[ -z $output ]]
	run -0 env BYSYSCALL_LOG=info BYSYSCALL_IO=batch LD_PRELOAD="$LIBRARY" true
	has "this is the plain library"
	run -0 env BYSYSCALL_LOG=info BYSYSCALL_IO=bach LD_PRELOAD="$BUILD/libbysyscall-io.so" true
	has "unknown mode"
	[[ $output != *plain* ]]
}

@test "each process's statistics follow its pid and name" {
	start
	cp "$BUILD/getpid" "$BATS_TEST_TMPDIR/"$'a\033b'
	# shellcheck disable=SC2016 # the shell under test expands it
	run -0 bysyscall run --stats sh -c '"$0" 7 >/dev/null & wait; echo "pid $!"' "$BATS_TEST_TMPDIR/"$'a\033b'
	has "bysyscall: process $(sed -n 's/^pid //p' <<<"$output"), a?b:"$'\ngetpid: bypassed 7 times'
}

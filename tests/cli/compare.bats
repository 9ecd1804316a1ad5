#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2030,SC2031,SC2154 # support/service.bash sets $service and $worker
# The verdicts here rest on differences that are far beyond any noise. compare_test.c has the statistics.

load ../support/common
load ../support/service

# shellcheck disable=SC2016 # the shell under test expands it
SLEEPS_IF='[ "${LD_PRELOAD:+with}" != "$0" ] || sleep 0.3'

@test "compare gives a verdict, an interval and progress" {
	start
	run -0 --separate-stderr bysyscall compare --json --rounds 6 -- sh -c "$SLEEPS_IF" ""
	jq -e '.verdict == "faster" and .rounds == 6 and .cpu.ratio > 0' <<<"$output"
	jq -e '.wall | 1 < .low and .low <= .ratio and .ratio <= .high and .seconds_without >= 0.3' <<<"$output"
	[[ $stderr == *"round 6 of 6" ]]
	run -0 bysyscall compare --rounds 6 -- sh -c "$SLEEPS_IF" with
	has "verdict:   slower, after 6 rounds"
}

@test "each round runs the command once with the options of run, and once without" {
	cd "$BATS_TEST_TMPDIR"
	# shellcheck disable=SC2016
	run -0 bysyscall compare --rounds 6 --io Coalesce sh -c 'echo "<$BYSYSCALL_IO>" >>log; echo noise'
	[[ $output != *noise* ]]
	[[ $(paste - - <log | grep -cE '^<>.<coalesce>$|^<coalesce>.<>$') == 7 ]]
}

@test "it refuses what it cannot judge" {
	start
	run -1 bysyscall compare -- false
	refused "exited with 1 without the library"
	run -2 bysyscall compare --rounds 5 -- true
	refused "at least 6 rounds"
	run -2 bysyscall compare --raw -p $$
	refused "takes no command or mode"
	LD_PRELOAD=$LIBRARY sleep 60 3>&- &
	service=$!
	eventually grep -q libbysyscall "/proc/$service/maps"
	run -1 bysyscall compare -p "$service"
	refused "too little activity"
}

@test "on a running process it compares CPU time for each call, and ends with it resumed" {
	start
	serve bysyscall run -- "$BUSY"
	run -0 --separate-stderr bysyscall compare --json --rounds 6 -p "$service"
	jq -e '.cpu.ratio > 1 and (.unit | test("^get[pu]id$")) and .wall == null' <<<"$output"
	is_bypassing "$worker"
	eventually has_open_gates
}

is_paused() { ! is_bypassing "$worker"; }

@test "an interrupt leaves it resumed, and a pause of the operator's is respected" {
	start
	serve bysyscall run -- "$BUSY"
	eventually is_bypassing "$worker"
	bysyscall compare --rounds 1000 -p "$service" 3>&- &
	eventually is_paused
	kill $!
	wait $! || true
	is_bypassing "$worker"
	bysyscall pause "$service"
	run -1 bysyscall compare -p "$service"
	refused "is paused"
}

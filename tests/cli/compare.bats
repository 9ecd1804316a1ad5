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
	run -0 --separate-stderr bysyscall compare --json --rounds 9 -- sh -c "$SLEEPS_IF" ""
	jq -e '.verdict == "faster" and .rounds == 9 and .cpu.ratio > 0' <<<"$output"
	jq -e '.wall | 1 < .low and .low <= .ratio and .ratio <= .high and .seconds_without >= 0.3' <<<"$output"
	[[ $stderr == *"round 9 of 9" ]]
	run -0 bysyscall compare --rounds 9 -- sh -c "$SLEEPS_IF" with
	has "verdict:   slower, after 9 rounds"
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

@test "a pause that comes during a comparison ends it, and stays" {
	start
	serve bysyscall run -- "$BUSY"
	eventually is_bypassing "$worker"
	bysyscall compare --rounds 1000 -p "$service" 3>&- &
	eventually is_paused
	bysyscall pause "$service"
	run ! wait $!
	look
	shows '.processes | all(.paused)'
}

@test "after SIGKILL the service resumes by itself" {
	start
	serve bysyscall run -- "$BUSY"
	eventually is_bypassing "$worker"
	bysyscall compare --rounds 1000 -p "$service" 3>&- &
	eventually is_paused
	kill -KILL $!
	eventually has_open_gates
	eventually is_bypassing "$worker"
}

@test "no job that the service detaches meanwhile is left paused" {
	start
	# shellcheck disable=SC2016 # Perl's variables
	bysyscall run -- perl -e '$| = 1; while (1) { getppid, select undef, undef, undef, .001 for 1 .. 100;
		fork or do { fork or do { print "$$\n"; sleep 60; exit }; exit }; wait }' >"$BATS_TEST_TMPDIR/jobs" 3>&- &
	service=$!
	eventually test -s "$BATS_TEST_TMPDIR/jobs"
	bysyscall compare --rounds 6 -p "$service"
	kill "$service"
	mapfile -t jobs <"$BATS_TEST_TMPDIR/jobs"
	states=$(printf '%s\n' "${jobs[@]}" | xargs -P0 -n1 bysyscall status --json -p | jq -s 'map(.processes[0].paused) | unique')
	kill "${jobs[@]}"
	jq -e '. == [false]' <<<"$states"
}

@test "a group that a mode needs is there only during the comparison" {
	start
	before=$(bysyscall status --json | jq 'del(.processes, .slots)')
	cd "$BATS_TEST_TMPDIR"
	bysyscall compare --rounds 6 --io read -- sh -c 'bysyscall status --json | jq -r .call_groups[] >>log'
	grep -qx files log
	[[ $(bysyscall status --json | jq 'del(.processes, .slots)') == "$before" ]]
}

@test "more CPU time in less wall time is slower, and no figure has an exponent" {
	# shellcheck disable=SC2016 # Perl's variables
	run -0 bysyscall compare --rounds 9 -- perl -e '$ENV{LD_PRELOAD} ? eval "1 until (times)[0] > .05" : select undef, undef, undef, .3'
	has "verdict:   slower"
	start
	serve bysyscall run -- "$BUSY"
	run -0 bysyscall compare --json --rounds 6 -p "$service"
	[[ $output != *[0-9]e[-+]* ]]
}

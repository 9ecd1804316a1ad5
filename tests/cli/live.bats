#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154 # support/service.bash sets $service and $worker
# status -p, metrics, pause and resume, on running processes.

load ../support/common
load ../support/broker
load ../support/service

# While some task is preempted inside a hook, calls rightly go to the kernel.
SERVED='.bypassed_per_second.getuid > 10 * (.passed_per_second.getuid // 10)'

@test "status shows the calls of a process and its worker, and leaves the fast path open" {
	start
	serve bysyscall run -- "$BUSY"
	eventually has_open_gates
	look
	shows '.loaded and .running and (.processes | length) == 2'
	shows '.processes | all(.libraries == ["libbysyscall.so"] and .bypassed_per_second.getuid > 100)'
	shows '.bypassed_per_second.getpid > .processes[0].bypassed_per_second.getpid'
	shows "$SERVED"
	eventually has_open_gates
	run -0 bysyscall status -p "$service"
	has "$service busy, libbysyscall.so"
	has "  getpid  "
}

@test "with no daemon it gives the reason" {
	serve bysyscall run -- "$BUSY"
	look
	shows '(.running | not) and .bypassed_per_second == {} and .passed_per_second.getpid > 100'
	shows '.processes[0].reasons.getpid | contains("no daemon")'
}

@test "a process that is older than the daemon is not told that none runs" {
	serve bysyscall run -- "$BUSY"
	start
	look
	shows '.processes[1].reasons.getpid | contains("it started first")'
}

@test "it says when the library is not loaded, and when there is no such process" {
	serve "$BUSY"
	run -3 bysyscall status -p "$service"
	has "the library is not loaded"
	run -1 bysyscall pause "$service"
	refused "the library is not loaded"
	run -1 bysyscall status -p 4194304
	refused "there is no process"
	run -2 bysyscall pause nginx
	refused "a process id takes a whole number"
}

@test "a user can look at their own processes, and not at root's" {
	[[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [123] ]] || skip "Yama forbids it"
	start
	serve setpriv --reuid 65534 --regid 65534 --clear-groups bysyscall run -- "$BUSY"
	look as_user
	shows '.bypassed_per_second.getuid > 100'
	run -1 as_user bysyscall status -p $$
	refused "try sudo"
}

@test "it reaches into a pid namespace" {
	start
	start_broker
	serve unshare --pid --kill-child bysyscall run -- "$BUSY"
	look
	shows '[.processes[].loaded] == [false, true, true] and .bypassed_per_second.getpid > 100'
	stop_broker
}

@test "it reports modes, and mistakes in the environment" {
	serve env BYSYSCALL_IO=coalesce,bach BYSYSCALL_LOG=inof LD_PRELOAD="$BUILD/libbysyscall-io.so" "$BUSY"
	look
	shows '.processes[0] | .modes == ["coalesce"] and (.problems | join(" ") | test("_LOG.*_IO names"))'
	teardown
	serve env BYSYSCALL_IO=batch LD_PRELOAD="$LIBRARY" "$BUSY"
	look
	shows '.processes[0].problems[0] | contains("the plain library")'
}

@test "what a process says of itself stays text" {
	cp "$FIXTURES/garbled.so" "$BATS_TEST_TMPDIR/libbysyscall.so"
	serve env LD_PRELOAD="$BATS_TEST_TMPDIR/libbysyscall.so" "$BUSY"
	look
	shows '.processes[0] | .problems == ["?[2J\"\\?"] and .reasons == {getpid: "?]0;title??"}'
	shows '.processes[0].version | startswith("?[31m?")'
}

@test "a pause sends the calls of a process and its worker to the kernel, until it is resumed" {
	for how in "" --raw; do
		[[ -z $how || $(uname -m) == x86_64 ]] || continue
		start
		serve bysyscall run $how -- "$BUSY"
		eventually is_bypassing "$worker"
		run -0 bysyscall pause "$service"
		has "paused 2 processes"
		run ! is_bypassing "$service"
		run ! is_bypassing "$worker"
		look
		shows '.bypassed_per_second == {} and (.processes | all(.paused and (.reasons.getuid | test("paused"))))'
		bysyscall resume "$service"
		is_bypassing "$service"
		is_bypassing "$worker"
		look
		shows "$SERVED"
		[[ -n $how ]] || eventually has_open_gates
		teardown
	done
}

@test "metrics has the daemon's state and each unit's rates, in a form that promtool accepts" {
	run -0 bysyscall metrics
	has $'\nbysyscall_up 0'
	start
	serve bysyscall run -- "$BUSY"
	run -0 bysyscall metrics
	has $'\nbysyscall_up 1\n'
	grep -qE '^bysyscall_bypassed_call_rate\{call="getuid",(unit|container)="[^"]*"\} [1-9][0-9]{2,}$' <<<"$output"
	needs promtool
	promtool check metrics <<<"$output"
}

@test "metrics labels a process by its unit or its container" {
	serve bysyscall run -- "$BUSY"
	printf '%s\n' '0::/system.slice/a"b\x2d.service/sub' >"$BATS_TEST_TMPDIR/unit"
	printf '0::/machine.slice/libpod-%064d.scope/container\n' 0 >"$BATS_TEST_TMPDIR/container"
	mount --bind "$BATS_TEST_TMPDIR/unit" "/proc/$service/cgroup"
	mount --bind "$BATS_TEST_TMPDIR/container" "/proc/$worker/cgroup"
	run -0 bysyscall metrics
	has 'bysyscall_processes{unit="a\"b\\x2d.service"} 1'
	has 'bysyscall_processes{container="000000000000"} 1'
}

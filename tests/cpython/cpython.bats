#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The comparison behind `make test-cpython`, tried on the small suites in cpython/samples.

load ../support/common
load ../support/broker

CODE=$TMPDIR/cpython

setup() {
	needs bwrap /usr/bin/python3
	/usr/bin/python3 -c 'import test.libregrtest' || skip "Python's regrtest is not installed"
	# An ordinary user runs it, and may not reach the checkout.
	rm -rf "$CODE" && cp -r "$BATS_TEST_DIRNAME" "$CODE" && chmod -R a+rX "$CODE"
	start --calls all
	start_broker
}

teardown() {
	stop_broker
	bysyscall stop >/dev/null
}

compare() {
	/usr/bin/python3 -B "$CODE/main.py" --logs "$BATS_TEST_TMPDIR" --test-folder "$CODE/samples" "$@"
}

without_getsid() { FAIL=getsid compare --hook "$BUILD/examples/fail.so" "$@"; }
with_mishap() { MISHAP=$1 compare --modes preload --suites mishap "${@:2}"; }

@test "every mode is active, and a case that fails natively is not counted against it" {
	[[ $(status_of .call_groups) == *paths* ]] || skip "the paths mode needs Linux 6.14"
	run -0 compare --suites calls
	for mode in preload $(sed -n 's/^\tX(\([a-z]*\),.*/\1/p' "$SOURCE/common/modes.h" | xargs); do
		has "$mode calls: 5 cases: 4 same (0 skipped), 1 fail natively, 0 flaky, 0 documented, 0 different"
	done
	has "raw calls: 5"
	has "hook calls: 5"
	! has_strict || has "strict calls: 5"
}

@test "a hook that breaks a call fails the run, however the cases show it" {
	run -1 without_getsid --suites calls
	has "1 same (0 skipped), 1 fail natively, 0 flaky, 0 documented, 3 different"
	has "fail.so: failed, failed, failed"
	has "fail.so: skipped, skipped, skipped"
	has "different: test_calls.Calls.test_fails_in_subtest"
	run -1 without_getsid --suites teardown
	has "different: (outside the cases)"
}

@test "a difference counts only if a rerun shows it again" {
	run -0 with_mishap 1
	has "1 flaky, 0 documented, 0 different"
	has "native: passed, passed, passed"
	run -1 with_mishap 1,3
	has "preload: failed, passed, failed"
}

@test "a documented difference is counted, and allowed only in its own modes" {
	echo 'TRADE_OFFS["test_mishap.Mishap.test_mishap"] = ({"preload"}, "a reason")' >>"$CODE/tradeoffs.py"
	run -0 with_mishap 1,2,3
	has "1 documented, 0 different"
	has "test_mishap: a reason"
	run -1 with_mishap 1,2,3 --modes read
}

@test "a crash or a time-out of a whole suite fails the run" {
	run -1 with_mishap crash
	has "preload mishap: the run ended early, with exit status 137"
	run -1 with_mishap hang --timeout 10
	has "preload mishap: the run timed out after 10 s"
}

@test "a mode that is not active fails the run" {
	bysyscall stop
	run -1 compare --modes preload --suites calls
	has "getpid was never bypassed"
	has "was not in this mode: it lacked the daemon's table"
	start --calls pid
	run -1 compare --modes read --suites calls
	has "pread was never bypassed"
}

@test "a suite has no privilege, no network and nowhere else to write" {
	export OPEN_FOLDER=$TMPDIR OUTER_NAMESPACES
	OUTER_NAMESPACES=$(readlink /proc/self/ns/{pid,net,ipc,uts,mnt})
	run -0 compare --modes preload --suites isolation
	has "4 cases: 4 same (0 skipped)"
}

@test "lists are read as people type them, and a wrong name is explained" {
	run -0 compare --modes ' Read, --PRELOAD,' --suites 'Test_Calls '
	[[ $(grep -o '^[a-z]* calls' <<<"$output" | xargs) == "read calls preload calls" ]]
	run -1 compare --modes read,nonesuch
	has "there is no mode 'nonesuch'; choose from preload read"
	run -1 compare --suites nonesuch
	has "there is no suite 'nonesuch'"
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2030,SC2031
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
	run -2 bysyscall pause 'ng*'
	refused "is not the name of a unit"
	run -2 bysyscall pause 12 --all
	refused "needs one process id, or units, or --all"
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

# Perl, which runs itself again at each SIGHUP, as php-fpm does.
serve_reloading() {
	cat >"$BATS_TEST_TMPDIR/reloading" <<-'END'
		$SIG{HUP} = sub { $reload = 1 };
		mkdir "$0.$ARGV[0]";
		getppid, select undef, undef, undef, .001 until $reload;
		exec $^X, $0, $ARGV[0] + 1;
	END
	"$@" perl "$BATS_TEST_TMPDIR/reloading" 1 3>&- &
	service=$! generation=1
	eventually test -d "$BATS_TEST_TMPDIR/reloading.1"
}

reload() {
	kill -HUP "$service"
	eventually test -d "$BATS_TEST_TMPDIR/reloading.$((++generation))"
}

@test "a pause lasts through an exec, with or without a daemon, until it is resumed" {
	for daemon in true start; do
		$daemon
		serve_reloading bysyscall run --io coalesce --
		limits=$(<"/proc/$service/limits")
		bysyscall pause "$service"
		reload
		look
		shows '.processes[0].paused and .bypassed_per_second == {}'
		bysyscall resume "$service"
		[[ $(<"/proc/$service/limits") == "$limits" ]]
		reload
		look
		shows '.processes[0].paused == false'
		[[ $daemon == true ]] || shows '.bypassed_per_second.getppid > 0'
		teardown
		rmdir "$BATS_TEST_TMPDIR"/reloading.*
	done
}

@test "pause and resume take a unit, and leave other units alone" {
	start
	serve bysyscall run -- "$BUSY"
	put_in_cgroup "$service" /system.slice/other.service
	put_in_cgroup "$worker" /system.slice/web.service/container.scope
	run -0 bysyscall pause ' web, '
	has "paused 1 process"
	look
	shows '[.processes[].paused] == [false, true]'
	bysyscall resume web.service
	is_bypassing "$worker"
}

@test "--all reaches every process that has the library, and marks no other" {
	# shellcheck disable=SC2016 # the inner shell's
	run -0 unshare --pid --fork --kill-child --mount-proc bash -ec '
		bysyscall run --io udp -- "$0" & service=$!
		until pgrep -x worker >/dev/null; do sleep 0.05; done
		bysyscall pause --all
		[[ $(ulimit -x) == unlimited ]]
		bysyscall status --json -p $service | jq -e "all(.processes[]; .paused)"
		bysyscall resume --all
		bysyscall status --json -p $service | jq -e "any(.processes[]; .paused) | not"' "$BUSY"
	has "paused 2 processes"
	has "resumed 2 processes"
}

@test "a service whose main thread has ended can be paused" {
	start
	bysyscall run -- python3 -c 'if True:
		import ctypes, os, threading, time
		def serve():
			while os.getpid(): time.sleep(0.001)
		threading.Thread(target=serve).start()
		ctypes.CDLL(None).pthread_exit(None)' 3>&- &
	service=$!
	eventually grep -q zombie "/proc/$service/status"
	bysyscall pause "$service"
	look
	shows '.processes[0].paused and .passed_per_second.getpid > 0 and .bypassed_per_second == {}'
}

@test "children that come and go do not fail a pause" {
	start
	bysyscall run -- setsid sh -c 'for i in 1 2 3; do while :; do /bin/true; done & done; wait' 3>&- &
	service=$!
	eventually pgrep -P "$service"
	failures=0
	for _ in {1..10}; do
		bysyscall pause "$service" && bysyscall resume "$service" || failures=$((failures + 1))
	done
	kill -- "-$service"
	((failures == 0))
}

@test "a reason that has ceased to hold is not shown" {
	start --calls pid
	head -c 9000 /dev/zero >"$BATS_TEST_TMPDIR/file"
	# Half of its reads are of the last page, which always goes to the kernel.
	bysyscall run --io read -- python3 -c 'if True:
		import os, sys, time
		fd = os.open(sys.argv[1], os.O_RDONLY)
		while [os.pread(fd, 1, at) for at in (0, 8999) * 50]: time.sleep(0.001)' "$BATS_TEST_TMPDIR/file" 3>&- &
	service=$!
	gives() { look && shows "$1"; }
	eventually gives '.processes[0].reasons.pread | contains("leaves it out")'
	start_with_files
	eventually gives '.bypassed_per_second.pread > 0'
	look
	shows '.processes[0].reasons.pread | contains("leaves it out") | not'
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

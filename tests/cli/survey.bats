#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016 # jq's and Perl's variables
# `bysyscall profile` of the whole machine, on which other tests run too.

load ../support/common
load ../support/service

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	head -c 9000 /dev/zero >file
}

teardown() { for pid in "${started[@]}"; do kill -- "-$pid" || true; done; }

launch() {
	setsid "$@" 3>&- &
	started+=("$!")
}

# Usage: row PID CONDITION
row() { jq -e --argjson pid "$1" ".targets[] | select(.pids | index(\$pid)) | $2" report; }

@test "it ranks units, containers and process trees, and gives each its next command" {
	launch perl -e 'fork; fork; getppid while 1'
	launch perl -e 'while (1) { getppid for 1 .. 50; $x++ for 1 .. 200 }'
	launch perl -e 'getppid while 1'
	launch perl -e '1 while 1'
	read -r tree unit container spinner <<<"${started[*]}"
	put_in_cgroup "$unit" '/system.slice/a\x2db.service'
	put_in_cgroup "$container" "/machine.slice/libpod-$(printf %064d 0).scope"
	# On a busy machine, a process may not run during any window.
	is_ranked() {
		bysyscall profile --json -d 3 >report
		row "$tree" '.kind == "process" and (.pids | length) == 4 and .mode == "preload" and (.command | startswith("bysyscall run -- perl"))' &&
			row "$unit" '.kind == "unit" and .command == "sudo bysyscall enable --now \u0027a\\x2db.service\u0027"' &&
			row "$container" '.name == "000000000000" and (.command | contains("podman run --device bysyscall.local/preload=default"))' &&
			row "$spinner" '.mode == null and .saving == 0 and .cpus > 0' &&
			jq -e --argjson a "$tree" --argjson b "$unit" '[.targets[].pids[0]] | index($a) < index($b)' report
	}
	eventually is_ranked
	jq -e '[.targets[].saving] | . == (sort | reverse)' report
}

@test "among 2,000 processes it finds the one that could gain, and advises tune if that has the modes" {
	launch perl -e 'for (1 .. 2000) { fork or exec "sleep", 300 } mkdir "ready"; sleep'
	launch env LD_PRELOAD="$BUILD/libbysyscall-io.so" "$FIXTURES/profiled" reread file again
	eventually test -d ready
	is_found() { bysyscall profile -d 2 | grep -x "    sudo bysyscall tune --io read -p ${started[1]}"; }
	eventually is_found
}

@test "a unit outlives its first process, and a container's unit of that name is not it" {
	launch sleep 2
	launch "$FIXTURES/profiled" reread file rest again
	launch "$FIXTURES/profiled" reread file rest again
	put_in_cgroup "${started[0]}" /system.slice/web.service
	put_in_cgroup "${started[1]}" /system.slice/web.service
	put_in_cgroup "${started[2]}" /lxc.payload.a/system.slice/web.service
	bysyscall profile --json -d 3 >report
	row "${started[1]}" ".name == \"web.service\" and .pids == [${started[1]}]"
}

@test "its costly hooks are attached for a small part of the time, and an interrupt gives the report" {
	bysyscall profile --json -d 100 >report 2>log 3>&- &
	eventually grep -q watching log
	for _ in {1..40}; do
		cat "/proc/$!/fdinfo/"* 2>/dev/null | grep -c 'tp_name:.sys_enter' || true
		sleep 0.02
	done >looks
	(($(grep -c 1 looks) < 10))
	cat "/proc/$!/fdinfo/"* | grep -q '^link_type'
	kill $! && wait $!
	jq -e '.seconds < 100 and .targets' report
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2030,SC2031,SC2317
# The gains here are far beyond any noise. compare_test.c has the statistics.

load ../support/common
load ../support/service
load ../support/units

PROFILED=$FIXTURES/profiled

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	head -c 9000 /dev/zero >file
}

teardown() {
	for pid in $service $neighbour; do kill -KILL "$pid" || true; done
	[[ -z $UNITS ]] || end_units
	bysyscall stop >/dev/null
}

# With the I/O library, and no mode.
launch() {
	LD_PRELOAD=$BUILD/libbysyscall-io.so "$@" 3>&- &
	service=$!
	eventually is_connected "$service"
}

is_connected() { bysyscall pause "$1" 2>/dev/null && bysyscall resume "$1"; }
tune() { bysyscall tune --json --rounds 12 "$@" >report; }
reports() { jq -e "$1" report || ! cat report; }
has_modes() { look && shows ".processes[0].modes == $1"; }
daemons_state() { bysyscall status --json | jq 'del(.processes, .slots)'; }

# No path is served while anybody on the machine is mounting, and that can spoil a measurement.
despite_mounts() { "$@" || "$@" || "$@" || "$@"; }

@test "it turns on, with no restart, the exact mode that gains, and borrows nothing for the other" {
	needs_paths
	launch "$PROFILED" stat "$PWD/file" rest again
	keeps_paths() {
		tune -p "$service" || exit
		reports '.kept == ["paths"]'
	}
	despite_mounts keeps_paths
	reports '.unit == "path lookup" and [.modes[].verdict] == ["faster", "untried"]'
	reports '.modes[0] | .cpu.low > 1.01 and .throughput.low <= .throughput.high and .delay.longest_seconds == 0'
	has_modes '["paths"]'
	shows '.bypassed_per_second["path lookup"] > 0'
	has_group paths
	[[ $(status_of .taxes_syscalls) == false || $(status_of .light_hooks) == false ]]
}

@test "a unit's modes are recorded, and outlast an exec and a start of the daemon" {
	needs_paths
	prepare_units
	# shellcheck disable=SC2016 # Perl's variables
	echo 'until (-e "reload") { stat "$ENV{PWD}/file" for 1 .. 5000; select undef, undef, undef, .01 }
		rename "reload", "reloaded"; exec $^X, $0' >script
	define web "Command=perl script"
	bysyscall enable --now web
	keeps_paths() {
		output=$(bysyscall tune --rounds 12 --io paths web) || exit
		has "kept: paths, now and at each start"
	}
	despite_mounts keeps_paths
	grep -x "Environment=BYSYSCALL_IO=paths" "$DROP_IN"
	start
	has_group paths
	touch reload
	eventually test -e reloaded
	service=$(pid_of web)
	has_modes '["paths"]'
	bysyscall disable web
	run -1 bysyscall tune web
	refused "web.service is not enabled"
}

@test "a socket mode is tried only when named, with its catch and its delay, on connections that were open" {
	launch python3 -c 'if True:
		import select, socket, time
		listener = socket.create_server(("127.0.0.1", 0))
		ends = [end for _ in range(16) for end in (socket.create_connection(listener.getsockname()), listener.accept()[0])]
		for end in ends: end.setblocking(False)
		for end in ends[::2]: end.send(b"\0")
		expected = {end: 0 for end in ends}
		open("ready", "w")
		while time.sleep(0.0005) is None:
			for end in select.select(ends, [], [])[0]:
				assert end.recv(9) == bytes([expected[end]])
				expected[end] = (expected[end] + 1) % 256
				end.send(bytes([expected[end] - (ends.index(end) % 2) & 255]))'
	eventually test -e ready
	tune -p "$service"
	reports '.kept == [] and [.modes[].mode] == ["paths", "read"]'
	run -0 bysyscall tune --json --rounds 6 --io batch,local -p "$service"
	has "trying batch: A process that is killed loses"
	sed -n '/^{/,$p' <<<"$output" >report
	reports '.unit == "socket write" and all(.modes[]; .cpu.ratio > 0) and .modes[0].delay.mean_seconds > 0'
	has_modes "$(jq -c .kept report)"
}

@test "a mode whose gain is not proven is turned off, and the daemon is left as it was" {
	start
	before=$(daemons_state)
	# Its reads are served, but what it does between them takes twice as long then.
	launch env BYSYSCALL_IO=read python3 -c 'if True:
		import os, time
		fd = os.open("file", os.O_RDONLY)
		reads = lambda: int(open("/proc/self/io").read().split()[5])
		while time.sleep(0.002) is None:
			before = reads()
			for _ in range(1000): os.pread(fd, 1, 0)
			if reads() - before < 500: sum(range(300000))'
	tune --io read -p "$service"
	reports '.kept == [] and .modes[0].verdict == "slower"'
	has_modes '[]'
	[[ $(daemons_state) == "$before" ]]
	eventually bash -c "! grep -q '$PWD/file' /proc/$service/maps"
}

@test "a hook's price to the rest of the machine counts against its mode" {
	start --calls pid,cputime,files
	[[ $(status_of .taxes_syscalls) == true ]] || skip "with fentry, files costs next to nothing"
	launch python3 -c 'if True:
		import os, time
		fd = os.open("file", os.O_RDONLY)
		while [os.pread(fd, 1, 0) for _ in range(200)]: time.sleep(0.01)'
	perl -e 'getpgrp while 1' 3>&- &
	neighbour=$!
	tune --io read -p "$service"
	reports '.kept == [] and (.modes[0] | .hook_cpus > 0.01 and .verdict == "slower")'
}

@test "after SIGKILL, the service and the daemon are soon as they were" {
	needs_paths
	before=$(daemons_state)
	launch "$PROFILED" stat "$PWD/file" rest again
	setsid bysyscall tune --rounds 1000 -p "$service" 3>&- &
	neighbour=$!
	eventually has_modes '["paths"]'
	run -1 bysyscall tune -p "$service"
	refused "is being measured"
	kill -KILL -- "-$neighbour"
	is_restored() { [[ $(daemons_state) == "$before" ]] && has_modes '[]'; }
	eventually is_restored
}

@test "a borrowed group stays for another measurement, and goes when the last is ended with its cleaner" {
	needs_paths
	before=$(daemons_state)
	launch "$PROFILED" stat "$PWD/file" rest again
	bysyscall tune --rounds 1000 "$service" 3>&- &
	neighbour=$!
	eventually has_modes '["paths"]'
	bysyscall compare --rounds 8 --io read -- true
	has_group paths
	pkill -TERM -P "$neighbour"
	kill "$neighbour"
	is_returned() { [[ $(daemons_state) == "$before" ]]; }
	eventually is_returned
}

@test "a borrowed group stays for a process that this daemon serves, even in a chroot, and for no other" {
	start
	! has_group files || skip "the daemon has files anyway"
	before=$(daemons_state)
	reader=(env LD_PRELOAD="$BUILD/libbysyscall-io.so" BYSYSCALL_IO=read "$PROFILED")
	# shellcheck disable=SC2016 # the inner shell's
	unshare -m sh -ec 'mount -t tmpfs none /run/bysyscall-broker; exec "$@"' - \
		"${reader[@]}" reread file rest again 3>&- &
	neighbour=$!
	eventually is_connected "$neighbour"
	bysyscall compare --rounds 6 --io read -- true
	[[ $(daemons_state) == "$before" ]]
	launch "${reader[@]}" chroot . reread file rest again
	# shellcheck disable=SC2016 # the inner shell's
	bysyscall compare --rounds 6 --io read -- timeout 60 sh -c 'until bysyscall status | grep -q " $0 .*profiled"; do :; done' "$service"
	has_group files
}

@test "an idle service gets no verdict" {
	launch sleep 100
	run -1 tune -p "$service"
	has "is idle"
	reports '.idle and .kept == []'
}

@test "it says what it lacks" {
	launch "$PROFILED" reread file rest again
	tune -p "$service"
	reports '.modes[1].reason | contains("no daemon")'
	kill "$service"
	serve bysyscall run -- "$BUSY"
	run -1 bysyscall tune -p "$service"
	refused "has the plain library"
	run -2 bysyscall tune
	refused "either units or -p PID"
	run -2 bysyscall tune -p 1 --io bach
	refused "no mode 'bach'"
}

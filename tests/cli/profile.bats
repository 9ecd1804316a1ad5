#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# bysyscall profile. No daemon runs.

load ../support/common

setup() { cd "$BATS_TEST_TMPDIR" || return; }
profile() { bysyscall profile --json -o json "$@"; }
report() { jq -e "$@" json; }

@test "counts agree with strace, across children" {
	set -- sh -c 'ls /usr >/dev/null; getpid 5000 >/dev/null; kill -WINCH $$'
	# On arm64, how often the loader calls munmap depends on the addresses that it is given.
	setarch -R strace -c -f -U name,calls -o log "$@"
	setarch -R bysyscall profile --json -o json -- "$@"
	diff <(awk '$2 ~ /^[0-9]+$/ && $1 != "total" { print $1, $2 }' log | sort) \
		<(report -r '.syscalls[] | "\(.name) \(.count)"' | sort)
	report '[.dropped[]] == [0, 0, 0]'
}

@test "it names the hottest site and its caller, and gives a command to paste" {
	cp "$BUILD/getpid" "it's "$'\e[1m\xff'
	run -0 bysyscall profile "./it's "$'\e[1m\xff' 100000
	[[ $output =~ \ libc\.so\.6\ _*getpid\+0x[0-9a-f]+,\ from\ it\'s\ \?\[1m\?\ main\+0x ]]
	[[ $output != *$'\e'* ]]
	run -0 eval "${lines[-1]}"
	has "100000 pid from"
}

@test "it marks the sites whose calls come in close succession, and no others" {
	[[ -z $IN_GUEST || $(uname -m) == x86_64 ]] ||
		skip "on emulated arm64, even calls in a row are microseconds apart"
	run -0 bysyscall profile getpid 100000
	[[ $output =~ \*\ libc\.so\.6\ _*getpid\+ ]]
	profile getpid 100000
	report '.sites[0].close_succession'
	# shellcheck disable=SC2016 # Perl's variable
	profile perl -e 'for (1 .. 2000) { getppid; $n++ for 1 .. 10000 }'
	report '.sites[0] | .count == 2000 and .close_succession == false'
}

@test "time before the command's exec is not charged to it" {
	# The child may or may not be on a CPU when the profiler first sees it.
	for _ in $(seq $((IN_GUEST ? 2 : 20))); do
		unshare --pid --fork bysyscall profile --json -o json true
		report '([.syscalls[].cpu_seconds] | add) <= .seconds'
	done
}

@test "a stripped program in a pid namespace gets offsets" {
	needs strip
	strip -o stripped "$BUILD/getpid"
	unshare --pid --fork --mount-proc bysyscall profile --json -o json ./stripped 100000
	report '.sites[0] | .count == 100000 and .caller.symbol == null and
		(.caller.object | endswith("/stripped")) and .caller.address > 0'
}

@test "it follows a running process, its threads and its existing children" {
	sh -c 'python3 -c "
import os, threading
def ask():
    while os.getppid() == parent: pass
parent = os.getppid()
threading.Thread(target=ask).start()
os.mkdir(\"ready\")"; true' >/dev/null 3>&- &
	eventually test -d ready
	profile -p $! -d 0.5s || failed=1
	kill $!
	[[ -z $failed ]]
	report '.syscalls[0].name == "getppid" and .seconds >= 0.5 and .syscalls[0].per_second > 100'
}

@test "advice fits the calls" {
	profile python3 -c '
import time
for _ in range(200000): time.thread_time()'
	report '.advice[0] | .mode == "preload" and .cpu_share > 0.05 and .cpu_share <= 1'
	profile python3 -c '
import os
file = os.open("/usr/bin/bash" if os.path.exists("/usr/bin/bash") else "/bin/bash", 0)
for i in range(200000): os.pread(file, 100, i)'
	report '.advice[0].command | startswith("bysyscall run --io read -- python3 -c ")'
	profile python3 -c '
import socket
link = socket.socket(type=socket.SOCK_DGRAM)
link.bind(("127.0.0.1", 0))
name = link.getsockname()
for _ in range(200):
    for _ in range(50): link.sendto(b"x", name)
    for _ in range(50): link.recv(9)'
	report '.advice[0].mode == "udp"'
	run -0 bysyscall profile sleep 0.01
	has "Nothing that bysyscall does would help"
}

@test "a static program is sent to --raw" {
	needs cc
	cc -O2 -static -D_GNU_SOURCE -I"$SOURCE/common" "$SOURCE/examples/getpid.c"
	profile ./a.out 1000000
	report '[.advice[].mode] == ["raw"]'
}

@test "the exit status is the command's, and an interrupt prints the report" {
	run -42 bysyscall profile sh -c 'exit 42'
	# shellcheck disable=SC2016 # the inner shell's
	run -143 bysyscall profile sh -c 'kill -TERM $PPID; exec sleep 60'
	has "SYSCALL"
	run -127 bysyscall profile no-such-program
	refused "'no-such-program'"
}

@test "a terminal shows progress, and Ctrl-C there prints the report" {
	run -0 python3 -c '
import os, pty, signal
pid, terminal = pty.fork()
if not pid:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a suite in the background ignores it
    os.execvp("bysyscall", ["bysyscall", "profile", "sleep", "200"])
for awaited in b"profiling:", b"would help":
    seen = b""
    while awaited not in seen:
        seen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
assert os.wait()[1]'
}

@test "mistakes get one line" {
	run -2 bysyscall profile -p 1 true
	refused "but not both"
	run -2 bysyscall profile -p 1 -d soon
	refused "'soon'"
	run -1 bysyscall profile -p 2147483647
	refused "no process"
	run -1 as_user bysyscall profile true
	refused "sudo"
}

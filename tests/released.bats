#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What has been released still works with what is built today. released/layout.c pins the layout.

load support/common

RELEASED=$BUILD/released
ANSWERS=$BUILD/tests/released/answers

teardown() { bysyscall stop; }

needs_release() {
	[[ -x $RELEASED/bysyscall ]] ||
		skip "the release is built from git history by 'make released', and there is none here"
}

start_released() { "$RELEASED/bysyscall" start --hooks "${HOOKS/light/tracepoint}" "$@"; }
enrolment_program() { bpftool -j prog show pinned /run/bysyscall/enrol-v1 | jq -e .id; }

# Prints the entries for this architecture from lists in released/.
listed() {
	(cd "$SOURCE/tests/released" && cat "$@") |
		awk -v arch="$(uname -m)" '/^[^#]/ && (NF == 1 || $2 == arch) { print $1 }' | sort
}

# Leaves out the symbols that only name a version.
exported() { nm -DP --defined-only "$1" | awk '$2 != "A" { print $1 }' | sort; }

# Usage: is_right_and_bypassed LIBRARY
is_right_and_bypassed() {
	local ids=getpid,gettid,getppid,getuid,geteuid,getgid,getegid,getresuid,getresgid count call
	local equal=

	# The light hooks leave mixed ids to the kernel. The second run still checks their answers.
	[[ $(status_of .light_hooks) != true ]] || equal=equal
	count=$(count_syscalls $ids -E LD_PRELOAD="$1" "$ANSWERS" $equal)
	((count < 100)) # of 27,000
	run -0 env LD_PRELOAD="$1" BYSYSCALL_LOG=info "$ANSWERS"
	for call in clock_gettime clock getrusage times; do
		[[ $output =~ $call:\ bypassed\ [0-9]{3} ]]
	done
}

# Usage: stops_cleanly LIBRARY COMMAND
stops_cleanly() {
	local input=$BATS_TEST_TMPDIR/input client writer

	mkfifo "$input"
	LD_PRELOAD=$1 "$FIXTURES/client" <"$input" 3>&- &
	client=$!
	exec {writer}>"$input"
	eventually has_slot "$2" "$client"
	"$2" stop
	[[ ! -e /run/bysyscall && ! -e /sys/fs/bpf/bysyscall ]]
	eventually gid_is_above "$client" "$(($(gid_of "$client") + 2))"
	exec {writer}>&-
	wait "$client"
}

has_slot() { "$1" status --json | jq -e "any(.processes[]; .pid == $2 and .name == \"client\")"; }
gid_of() { awk '$1 == "Gid:" { print $2 }' "/proc/$1/status"; }
gid_is_above() { (($(gid_of "$1") > $2)); }

@test "libbysyscall.so exports exactly what its list says" {
	needs nm
	diff -u <(listed libbysyscall.exports) <(exported "$LIBRARY")
}

@test "libbysyscall-io.so exports exactly what the two lists say" {
	needs nm
	diff -u <(listed libbysyscall{,-io}.exports) <(exported "$BUILD/libbysyscall-io.so")
}

@test "the daemon pins its objects under the released names" {
	start_with_files
	for name in description holders retire tell_filtered on_{clone,exec,exit,signal,switch,wait}; do
		[[ -e /sys/fs/bpf/bysyscall/$name && -e /run/bysyscall/private/$name ]]
	done
	ls /run/bysyscall/{enrol,filtered,table}-v1
}

# A hook is pinned under its program's name. This kernel may not be able to attach them all.
@test "the hooks of both back ends keep their released names" {
	needs nm
	[[ -e $BUILD/bpf/bysyscall.o ]] || skip "the objects of the build are not here"
	run -0 comm -23 <(listed hooks) <(nm -P "$BUILD/bpf/bysyscall.o" | awk '$2 == "T" { print $1 }' | sort)
	[[ -z $output ]]
}

@test "today's daemon makes every pin that the released one makes for the same groups" {
	needs_release
	pins() { find /sys/fs/bpf/bysyscall /run/bysyscall -printf '%p %m\n' | sort; }
	start_released
	released=$(pins)
	bysyscall stop
	start_with_files
	run -0 comm -23 <(echo "$released") <(pins)
	[[ -z $output ]]
}

@test "the released library is right, and bypasses, under today's daemon" {
	needs_release
	start
	is_right_and_bypassed "$RELEASED/libbysyscall.so"
}

@test "today's libraries are right, and bypass, under the released daemon" {
	needs_release
	start_released
	is_right_and_bypassed "$LIBRARY"
	is_right_and_bypassed "$BUILD/libbysyscall-io.so"
}

@test "today's status describes a released daemon as the release does" {
	needs_release
	start_released --calls pid,creds --slots 16 --group root
	today=$(bysyscall status --json)
	"$RELEASED/bysyscall" status --json |
		jq -e --argjson today "$today" '. as $old | .slots.total == 16 and ($today | contains($old))'
}

@test "today's start replaces a released daemon" {
	needs_release
	start_released --slots 16
	released=$(enrolment_program)
	run -0 start
	has restarted
	[[ $(enrolment_program) != "$released" ]]
	is_right_and_bypassed "$LIBRARY"
}

@test "an upgrade keeps the released daemon's groups, unless it names others" {
	needs_release
	start_released
	start
	[[ $(status_of '.call_groups | join(" ")') == "pid creds cputime files" ]]
	start_released --calls pid,cputime
	start
	[[ $(status_of '.call_groups | join(" ")') == "pid cputime" ]]
	start_released
	start --calls pid
	[[ $(status_of '.call_groups | join(" ")') == pid ]]
}

@test "--calls with + or - replaces a released daemon, and keeps its other options" {
	needs_release
	start_released --slots 16 --group root
	run -0 bysyscall --calls -files
	has restarted
	[[ $(status_of '[.call_groups[], .slots.total, .group] | join(" ")') == "pid creds cputime 16 root" ]]
}

@test "today's stop removes a released daemon, whose clients stay right" {
	needs_release
	start_released
	stops_cleanly "$RELEASED/libbysyscall.so" bysyscall
}

@test "the released stop removes today's daemon, whose clients stay right" {
	needs_release
	start
	stops_cleanly "$LIBRARY" "$RELEASED/bysyscall"
}

# The released daemon does not watch for fanotify listeners that could deny a read.
@test "read mode falls back under the released daemon" {
	needs_release
	needs python3
	seq 100000 >"$BATS_TEST_TMPDIR/data"
	read_often() {
		bysyscall run --stats --io read python3 -c '
import os, sys
whole, fd = open(sys.argv[1], "rb").read(), os.open(sys.argv[1], os.O_RDONLY)
assert all(os.pread(fd, 64, at) == whole[at:at + 64] for at in range(50000))' "$BATS_TEST_TMPDIR/data"
	}
	start_with_files
	run -0 read_often
	[[ $output =~ pread:\ bypassed\ [1-9] ]]
	bysyscall stop
	start_released
	run -0 read_often
	[[ ! $output =~ pread:\ bypassed\ [1-9] ]]
}

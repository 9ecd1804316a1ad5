#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A library and a daemon of different layouts fall back, and each command stops the other's daemon.

load ../support/common

RELEASED=$BUILD/released

teardown() { bysyscall stop; }

has_slot() { "$1" status --json | jq -e "any(.processes[]; .pid == $2)"; }
gid_of() { awk '$1 == "Gid:" { print $2 }' "/proc/$1/status"; }
gid_is_above() { (($(gid_of "$1") > $2)); }

# Usage: replace FOLDER_OF_THE_RUNNING_RELEASE FOLDER_OF_THE_NEXT
replace() {
	local input=$BATS_TEST_TMPDIR/input client writer hook

	"$1/bysyscall" start --hooks "$HOOKS"
	hook=$(bpftool -j link show pinned /sys/fs/bpf/bysyscall/on_exit | jq -e .id)
	rm -f "$input" && mkfifo "$input"
	LD_PRELOAD=$1/libbysyscall.so "$FIXTURES/client" <"$input" 3>&- &
	client=$!
	exec {writer}>"$input"
	eventually has_slot "$1/bysyscall" "$client"
	run -0 env LD_PRELOAD="$2/libbysyscall.so" BYSYSCALL_LOG=info getpid 100
	has "getpid: asked the kernel: no daemon"

	"$2/bysyscall" start --hooks "$HOOKS"
	eventually eval "! bpftool link show id $hook"
	eventually gid_is_above "$client" "$(($(gid_of "$client") + 2))"
	exec {writer}>&-
	wait "$client"
	run -0 env LD_PRELOAD="$2/libbysyscall.so" BYSYSCALL_LOG=info getpid 5000
	has "getpid: bypassed"
	"$1/bysyscall" stop
	[[ ! -e /run/bysyscall && ! -e /sys/fs/bpf/bysyscall ]]
}

@test "another release's clients fall back and stay right, through an upgrade and a downgrade" {
	[[ -x $RELEASED/bysyscall ]] ||
		skip "the release is built from git history by 'make released', and there is none here"
	replace "$RELEASED" "$BUILD"
	replace "$BUILD" "$RELEASED"
}

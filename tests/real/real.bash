# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # bats sets $output, and the tests use the rest
# Each case has a folder, and a network namespace with nothing but loopback.

load ../support/common
load ../support/broker

PROGRAMS=$BUILD/tests/real
AS_USER=(setpriv --reuid 65534 --regid 65534 --clear-groups)

setup() {
	# shellcheck disable=SC2053 # a pattern
	[[ $BATS_TEST_DESCRIPTION == ${CASES:-*} ]] || skip "CASES leaves it out"
	# Not bats's own folder, which ordinary users cannot reach.
	work=$(mktemp -d)
	chmod 755 "$work"
	cd "$work" || return
	touch network
	unshare --net=network ip link set lo up
	OFFLINE=(nsenter --net="$work/network")
}

teardown() {
	local pid
	[[ -n $work ]] || return 0
	# Whatever is in the case's network namespace is the case's.
	for pid in $(in_our_network); do kill -KILL "$pid" 2>/dev/null || true; done
	stop_broker
	bysyscall stop >/dev/null
	cd / && umount "$work/network" && rm -rf "$work"
}

in_our_network() {
	find -L /proc/[0-9]*/ns/net -maxdepth 0 -samefile "$work/network" 2>/dev/null | cut -d / -f 3
}

with_daemon() {
	start
	start_broker
}

# Usage: same_as_native FUNCTION ARGUMENT...
#
# The function puts "${ENV[@]}" before the program under test. It is called natively and then with
# the library, each time in a new folder, and must succeed and print the same. That is left in
# $output, and the second call's standard error in $stderr.
same_as_native() {
	local native

	attempt native "$@"
	native=$output
	attempt preloaded "$@"
	diff -u --label native --label preloaded <(echo "$native") <(echo "$output")
}

# Usage: prepare native|preloaded. Enters a new folder, and sets $ENV.
prepare() {
	local folder
	folder=$(mktemp -d "$work/$1.XXXXXX")
	chmod 1777 "$folder"
	cd "$folder" || return
	ENV=(env HOME="$folder" TMPDIR="$folder")
	[[ $1 == native ]] || ENV+=(LD_PRELOAD="$LIBRARY" BYSYSCALL_LOG="${LOG:-off}")
}

attempt() {
	prepare "$1"
	echo "$1: ${*:2}"
	run -0 --separate-stderr into_files "${@:2}"
	[[ $stderr != *"cannot be preloaded"* ]]
}

# So that a process which outlives the function holds none of bats's pipes.
into_files() {
	local status=0
	"$@" </dev/null >stdout 2>stderr 3>&- || status=$?
	cat stdout
	cat stderr >&2
	return $status
}

# Bounded in time, so that a hang fails the case.
offline() { "${OFFLINE[@]}" timeout --kill-after 5 120 "$@"; }

# It reads the report that LOG=info asks for.
was_loaded() { grep -qE '(bypassed|asked the kernel)' <<<"$stderr"; }

has_library() { grep -q 'libbysyscall\.so' "/proc/$1/maps"; }
has_filter() { grep -q '^Seccomp:\s*2' "/proc/$1/status"; }
holds_slot() { bysyscall status --json | jq -e "any(.processes[]; .pid == $1)" >/dev/null; }

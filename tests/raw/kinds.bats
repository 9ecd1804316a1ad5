#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each kind of program, built beforehand so that a guest with no compiler has them too.

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures

setup_file() { start; }

is_served_and_hooked() {
	[[ -e $1 ]] || skip "its libc could not be fetched"
	run -0 bysyscall run --raw --stats "$1"
	has "0 wrong, 1 signal, status 0"
	[[ $output =~ getpid:\ bypassed\ [0-9]{4} ]]
	run -0 bysyscall run --hook "$RAW/watch.so" "$1"
	[[ $output == "day "[0-9]????$'\n0 wrong, 1 signal, status 0' ]]
	run -0 bysyscall run --hook "$RAW/keeper.so" "$1"
	has "0 wrong, 1 signal, status 0"
	run -0 bysyscall run --hook "$RAW/past.so" "$1"
	[[ $output == $'day 1\n0 wrong, 1 signal, status 0' ]]
}

@test "dynamic glibc" { is_served_and_hooked "$RAW/kinds"; }
@test "static glibc" { is_served_and_hooked "$RAW/kinds-static"; }
@test "dynamic musl" { is_served_and_hooked "$BUILD/tests/userlands/musl/kinds"; }
@test "static musl" { is_served_and_hooked "$BUILD/tests/userlands/musl/kinds-static"; }
@test "Go" { is_served_and_hooked "$RAW/kinds-go"; }

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A program that fits its resource limits runs as it does natively, patched or not.

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures
HOOK=$RAW/guard.so

setup_file() { start; }

# Any user can reach this folder.
setup() {
	cd "$(mktemp -d)" || return
	chmod 777 .
}

# Usage: sweep_is_native OPTION PROGRAM LIMIT...
sweep_is_native() {
	local sweep=("$RAW/sweep" "$1" "$RAW/limited-$2" "${@:3}")

	echo "ulimit $1, $2"
	${AS-} "${sweep[@]}" | cut -d '|' -f 1 >native
	grep -q hello native
	${AS-} bysyscall run --raw -- "${sweep[@]}" >raw
	${AS-} bysyscall run --hook "$HOOK" -- "${sweep[@]}" >hooked
	cut -d '|' -f 1 raw | diff native -
	cut -d '|' -f 1 hooked | diff native -
	run -1 grep silent hooked
}

# The steps keep clear of the program's exact need, which varies by a few pages from run to run.
memory_sweep_is_native() {
	local need

	# shellcheck disable=SC2046 # lists of numbers
	{
		need=$(first_that_runs "$1" "$2" $(seq 1024 1024 32768))
		need=$(first_that_runs "$1" "$2" $(seq $((need - 1024)) 16 "$need"))
		sweep_is_native "$1" "$2" $((need - 48)) $(seq $((need + 32)) 64 $((need + 1024))) \
			$(seq $((need + 1152)) 128 $((need + 4096))) \
			$(seq $((need + 5120)) 1024 $((need + 16384)))
	}
}

first_that_runs() {
	"$RAW/sweep" "$1" "$RAW/limited-$2" "${@:3}" | awk '/hello/ { print $1; exit }'
}

adds_under_3_mb() {
	native=$("$RAW/steps" size)
	run -0 bysyscall run "$@" -- "$RAW/steps" size remove missing
	echo "$native KiB natively"
	[[ ${#lines[@]} == 2 ]]
	(((lines[0] - native) * 1024 < 3000000))
}

@test "a static program runs under any address space limit that it fits" {
	memory_sweep_is_native -v static
	memory_sweep_is_native -v static-large
}

@test "a dynamic program runs under any address space limit that it fits" {
	memory_sweep_is_native -v dynamic
	memory_sweep_is_native -v dynamic-large
}

@test "a static program runs under any data limit that it fits" {
	memory_sweep_is_native -d static
	memory_sweep_is_native -d static-large
}

@test "a dynamic program runs under any data limit that it fits" {
	memory_sweep_is_native -d dynamic
	memory_sweep_is_native -d dynamic-large
}

@test "a program runs under any descriptor limit that it fits" {
	sweep_is_native -n static {0..10}
	sweep_is_native -n dynamic {0..10}
}

@test "a program runs under a small stack limit" {
	sweep_is_native -s static 20 24 32 48 64 128 256 1024
	sweep_is_native -s dynamic 24 32 48 64 128 256 1024
}

@test "a user's program runs under any process limit" {
	# A user who has no other processes.
	AS="setpriv --reuid 64123 --regid 64123 --clear-groups"
	sweep_is_native -u static {0..5}
	sweep_is_native -u dynamic {0..5}
}

@test "a program runs under any file size limit" {
	sweep_is_native -f static 0 1 4 16 64 256 1024
	sweep_is_native -f dynamic 0 1 4 16 64 256 1024
}

@test "a program is still patched under a generous limit" {
	for option in -v -d; do
		for program in static dynamic-large; do
			run -0 bysyscall run --hook "$HOOK" "$RAW/sweep" $option "$RAW/limited-$program" 1000000
			has "hello|applied"
		done
		run -0 bysyscall run --raw --stats sh -c "ulimit $option 1000000 && exec $RAW/steps size"
		has "getpid: bypassed"
		[[ $output != *unpatched* ]]
	done
}

@test "--raw adds under 3 MB of address space" {
	adds_under_3_mb --raw
}

@test "--hook adds under 3 MB of address space" {
	adds_under_3_mb --hook "$HOOK"
}

@test "a small program locks its memory under a limit of 8 MiB" {
	"$RAW/steps" lock || skip "it cannot do so natively"
	run -0 bysyscall run --raw "$RAW/steps" lock
	[[ -z $output ]]
	run -0 bysyscall run --hook "$HOOK" "$RAW/steps" lock
	[[ -z $output ]]
}

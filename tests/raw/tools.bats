#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debuggers, tracers, JITs and system-wide preloads give their native results.
# shellcheck disable=SC2016,SC2154 # other languages' variables, and bats sets $stderr

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures
STEPS=$RAW/steps

setup_file() { start; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }

without_addresses() { sed -E 's/0x[0-9a-f]+/ADDRESS/g; s/process [0-9]+/process/'; }
without_our_lines() { grep -v '^bysyscall: .*unpatched' || true; }

# Usage: is_native TEXT COMMAND...  The native output must have the text.
is_native() {
	needs "$2"
	run --separate-stderr "${@:2}"
	has "$1"
	expected="$status $(without_addresses <<<"$output") $stderr"
	for options in --raw "--hook $RAW/watch.so" "--raw --strict --hook $RAW/watch.so"; do
		[[ $options != *strict* ]] || has_strict || continue
		echo "$options"
		# shellcheck disable=SC2086 # several words
		run --separate-stderr bysyscall run $options -- "${@:2}"
		diff <(echo "$expected") - <<<"$status $(without_addresses <<<"$output") $(without_our_lines <<<"$stderr")"
	done
}

with_system_preload() {
	mkdir -p etc
	cp /etc/ld.so.cache etc
	echo "$RAW/announce.so" >etc/ld.so.preload
	unshare --mount --propagation private sh -c 'mount --bind etc /etc && exec "$@"' - "$@"
}

# Twice, since the first exec is the command's and the second is the runtime's.
preload_is_loaded_once() {
	cat=$(realpath "$(command -v cat)")
	for launcher in "" env; do
		with_system_preload "$@" $launcher cat /proc/self/maps >all 2>&1
		run -0 grep -E 'announce|constructed|unpatched' all
		[[ $(grep -c "^constructed in $cat$" <<<"$output") == 1 ]]
		[[ $(grep -c ' r-xp .*/announce.so$' <<<"$output") == 1 ]]
		[[ $output != *unpatched* ]]
	done
}

@test "valgrind runs a program" {
	is_native kept valgrind -q --error-exitcode=9 "$STEPS" remove missing
}

@test "gdb stops at a breakpoint and prints a backtrace" {
	is_native "in main" gdb -nx -batch -iex 'set debuginfod enabled off' \
		-iex 'set auto-solib-add off' -ex 'break remove_with_libc' -ex run -ex backtrace \
		-ex continue --args "$STEPS" remove missing
}

@test "strace follows a program over fork and exec" {
	needs strace
	is_native 'unlinkat(AT_FDCWD, "missing", 0)' sh -c \
		'strace -f -qq -e trace=unlinkat -e signal=none -o log sh -c "$0 remove missing; true" &&
			sed -E "s/^[0-9]+ +//" log' "$STEPS"
}

@test "generated code can be rewritten between its syscalls" {
	is_native "generated code ran" "$STEPS" jit
}

@test "node compiles a hot loop that makes syscalls" {
	is_native 200000 node -e 'let same = 0
		const uid = process.getuid()
		for (let i = 0; i < 200000; i++) same += i % 100 ? 1 : +(process.getuid() == uid)
		console.log(same)'
}

@test "a library in /etc/ld.so.preload is loaded once under --raw" {
	preload_is_loaded_once env
	preload_is_loaded_once bysyscall run --raw --
}

@test "a library in /etc/ld.so.preload is loaded once under --hook" {
	preload_is_loaded_once bysyscall run --hook "$RAW/guard.so" --
	GUARD=slow preload_is_loaded_once bysyscall run --hook "$RAW/guard.so" --
}

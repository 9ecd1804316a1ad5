#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The runtime's files change under a running program, as in an upgrade that went wrong.
# shellcheck disable=SC2016 # the inner shell's variables

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures

setup() { cd "$BATS_TEST_TMPDIR" || return; }

# The shell runs $1 on a copy of the helpers, and then execs a program.
next_program_runs() {
	for options in --raw "--hook $RAW/guard.so"; do
		rm -rf copy
		mkdir copy
		cp "$BUILD/bysyscall" "$BUILD"/bysyscall-* copy
		touch victim
		# shellcheck disable=SC2086 # several words
		run -42 --separate-stderr copy/bysyscall run $options -- \
			sh -c "$1"' && exec "$0"' "$RAW/limited-dynamic"
		[[ $output == hello ]]
		# shellcheck disable=SC2154 # bats sets it
		[[ $options == --raw || -e victim || $stderr == *unpatched* ]]
	done
}

# New files take the names, since cutting a mapped file kills its users natively too.
next_program_runs_with_files_cut_to() {
	rm -rf cut
	mkdir cut
	for file in "$BUILD"/bysyscall-*; do
		cp "$file" cut
		truncate -s "<$1" "cut/${file##*/}"
	done
	next_program_runs 'cp -r cut copy/new && mv copy/new/* copy'
}

@test "the next program runs after the runtime is removed" {
	next_program_runs 'mkdir copy/gone && mv copy/bysyscall-* copy/gone'
}

@test "the next program runs after the runtime is emptied" {
	next_program_runs_with_files_cut_to 0
}

@test "the next program runs after the runtime is truncated" {
	for size in 40 1000 4096 20000 50000; do
		next_program_runs_with_files_cut_to $size
	done
}

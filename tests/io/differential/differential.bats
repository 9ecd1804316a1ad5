#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Generated programs observe the same in the I/O modes as natively. See CONTRIBUTING.md.

load ../../support/common

CODE=$BATS_TEST_DIRNAME
PROGRAMS=$BUILD/tests/io/differential

differential() { "$PROGRAMS/with_spy" python3 -B "$CODE/main.py" "$@"; }
with_fault() { differential --preload "$PROGRAMS/faulty.so" "$@"; }

# Each prints a line of "NAME MODE..." for each allowed difference.
documented_differences() {
	sed -n '/^### What a program can tell/,/^#/p' "$SOURCE/docs/modes.md" |
		awk -F'|' '$2 ~ /`/ { print $2, $3 }' | tr -d '`,' | awk '{ $1 = $1; print }'
}

allowed_differences() {
	PYTHONPATH=$CODE python3 -B - <<-'END'
		from allowances import ALLOWANCES, MODES
		for name, modes in ALLOWANCES.items():
		    print(name, *["all"] if modes == set(MODES) else sorted(modes, key=MODES.index))
	END
}

teardown() { bysyscall stop >/dev/null; }

@test "the allowed differences are those that docs/modes.md lists, in the same modes" {
	run -0 allowed_differences
	diff <(documented_differences) - <<<"$output"
}

@test "generated programs observe nothing else, and each mode is at work" {
	modes=(read coalesce batch udp packets) options=()
	if start --calls all; then
		modes+=(paths)
	else
		start_with_files
		options=("${modes[@]/#/--io=}" --io "coalesce,batch")
	fi
	run -0 differential "${options[@]}" --duration 15 --most-failures 3 --shrink-for 10 --save "$BUILD/differential"
	for mode in "${modes[@]}"; do
		[[ $output =~ "--io $mode: "[0-9]+" programs; at work: $mode "[1-9] ]]
	done
}

@test "two processes that both have the local mode observe nothing else, even when one is killed" {
	bysyscall run --io local -- "$PROGRAMS/pair/pair" 10 "${SEED:-1}"
	bysyscall run --io coalesce,udp,packets,local -- "$PROGRAMS/pair/pair" 3 "${SEED:-1}"
	run -1 "$PROGRAMS/pair/pair" 0
	has " 0 reads from memory, 0 failures"
}

@test "a mode that is never at work fails the run" {
	run -1 differential --io read --duration 0 # it needs the daemon
	has " 0 failures"
	has "never at work: read"
}

@test "a faulty library is caught, and the failure is shrunk to a script that replays" {
	cd "$BATS_TEST_TMPDIR"
	# Any seed will do, but this one meets the fault in its first program.
	run -1 with_fault --io batch --seed 321 --duration 600 --most-failures 1 --save .
	has " 1 failures"
	(($(grep -cv '^#' whole-*) > 10 && $(grep -cv '^#' shrunk-*) <= 6))
	grep -q '^[^#]*dup' shrunk-*
	grep -q '^[^#]*writev' shrunk-*

	run -1 with_fault --replay shrunk-*
	has "  |  "
	run -0 differential --native --replay shrunk-*
}

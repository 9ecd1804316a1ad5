#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# qemu-user accepts MADV_WIPEONFORK and ignores it, and gives its program a thread pointer that the
# kernel never sees.

load real

QEMU=qemu-$(uname -m)

# The emulator passes its environment on. Debian's is linked dynamically in some releases, and then
# it has the library too.
emulate() { offline "${AS_USER[@]}" "${ENV[@]}" "$QEMU" "$PROGRAMS/ids" "$1"; }

# The library is in the emulated program, and not in the emulator.
emulate_inner() {
	# shellcheck disable=SC2016 # the inner shell's
	offline "${AS_USER[@]}" "${ENV[@]}" sh -c \
		'exec env -u LD_PRELOAD "$0" -E "LD_PRELOAD=$LD_PRELOAD" "$@"' "$QEMU" "$PROGRAMS/ids" "$1"
}

ids_are_right() {
	needs "$QEMU"
	for way in emulate_inner emulate; do
		same_as_native $way "$1"
		[[ $output == *"child: pids right, parent right"* && $output != *WRONG* ]]
	done
	LOG=info same_as_native emulate_inner "$1"
	was_loaded
}

@test "an emulated program's children have their own pids, with a daemon" {
	with_daemon
	ids_are_right fork
}

@test "an emulated program's children have their own pids, with no daemon" {
	ids_are_right fork
}

@test "an emulated program's threads have their own ids, with a daemon" {
	with_daemon
	ids_are_right threads
}

@test "an emulated program's threads have their own ids, with no daemon" {
	ids_are_right threads
}

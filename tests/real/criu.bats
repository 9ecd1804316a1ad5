#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154 # real.bash sets $work
# A checkpoint holds the state of a random generator, so two restores of it could draw the same
# bytes. CRIU cannot save a mapping of a BPF map, so it must refuse a process that has the table.
# tests/real/run gives this file a guest.

load real

# Usage: start_drawing VARIABLE=VALUE... Leaves its pid in $pid.
start_drawing() {
	[[ -n $IN_GUEST ]] || skip "this needs a guest; use tests/real/run"
	"${OFFLINE[@]}" setsid env "$@" "$PROGRAMS/draws" </dev/null >>drawn 2>/dev/null 3>&- &
	pid=$!
	eventually test -e ready
	(($# == 0)) || has_library "$pid"
}

criu_does() {
	mkdir -p image
	offline criu "$@" --images-dir image --log-file log 3>&- || { cat image/log && false; }
}

all_differ() {
	cat "$1"
	(($(wc -l <"$1") == $2 && $(sort -u "$1" | wc -l) == $2))
}

is_waiting() { grep -qs '^State:\s*S' "/proc/$pid/status" && grep -qs '^TracerPid:\s*0' "/proc/$pid/status"; }

restore_twice() {
	rm -rf ready image drawn all
	start_drawing "$@"
	criu_does dump --tree "$pid"
	wait "$pid" || true # the dump has killed it
	for _ in 1 2; do
		: >drawn # as it was at the dump
		rm -f restored
		criu_does restore --pidfile "$work/restored" &
		restorer=$!
		eventually test -s restored
		eventually is_waiting
		kill -USR1 "$pid"
		wait "$restorer"
		cat drawn >>all
	done
	all_differ all 16
}

# Several times, because a kernel that has just booted reseeds often, and that hides a repeat.
restores_draw_differently() {
	for _ in 1 2 3; do restore_twice "$@"; done
}

@test "two restores and their children draw different bytes, natively" {
	restores_draw_differently
}

@test "two restores and their children draw different bytes, with no daemon" {
	restores_draw_differently LD_PRELOAD="$LIBRARY"
}

@test "two restores and their children draw different bytes, with a daemon and BYSYSCALL_ENROL=hot" {
	with_daemon
	restores_draw_differently LD_PRELOAD="$LIBRARY" BYSYSCALL_ENROL=hot
}

@test "a process that has the table cannot be dumped, and carries on" {
	with_daemon
	start_drawing LD_PRELOAD="$LIBRARY"
	run ! criu_does dump --tree "$pid"
	has bpf-map
	kill -USR1 "$pid"
	wait "$pid"
	all_differ drawn 8
}

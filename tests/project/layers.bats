#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Dependencies among the objects run one way. layers.py lists the layers.

load ../support/common

setup() {
	needs nm python3
	[[ -e $BUILD/bpf/bysyscall.o ]] || skip "the objects of the build are not here"
	toy=$BATS_TEST_TMPDIR
}

check() { python3 -B "$SOURCE/tests/project/layers.py" "$SOURCE" "$BUILD" "$@"; }
check_toy() { python3 -B "$SOURCE/tests/project/layers.py" "$toy" "$toy" "$@"; }

# Usage: toy_object PATH FUNCTION [CALLEE]
toy_object() {
	mkdir -p "$toy/${1%/*}"
	echo "${3:+int $3(void);} int $2(void) { return ${3:+$3() +} 0; }" >"$toy/$1.c"
	cc -c "$toy/$1.c" -o "$toy/$1.o"
}

toy_tree() {
	needs cc
	toy_object common/bottom bottom
	toy_object daemon/main main bottom
	toy_object libbysyscall/core/middle middle bottom
	toy_object libbysyscall/preload/top top middle
}

@test "the objects of the core form no circle" {
	check circles common libbysyscall/core libbysyscall/preload
}

@test "the objects of the I/O modes form no circle" {
	check circles libbysyscall/io
}

@test "the BPF objects form no circle" {
	check circles bpf
}

@test "the objects of the raw runtime and its helpers form no circle" {
	check circles libbysyscall/raw common/inject
}

@test "the objects of the command, with the profiler, form no circle" {
	check circles daemon
}

@test "each layer uses only those below it" {
	check layers
}

@test "the command links nothing from the libraries" {
	check links bysyscall common daemon
}

@test "the raw runtime links nothing from the command or the preload" {
	for helper in runtime scan raw; do
		check links bysyscall-$helper common libbysyscall/core libbysyscall/raw
	done
}

@test "the check finds a circle, and names its symbols" {
	toy_tree
	check_toy circles common libbysyscall
	toy_object common/bottom bottom top
	run -1 check_toy circles common libbysyscall
	has "common/bottom.o uses top of libbysyscall/preload/top.o"
	has "libbysyscall/preload/top.o uses middle of libbysyscall/core/middle.o"
	has "libbysyscall/core/middle.o uses bottom of common/bottom.o"
}

@test "the check finds a call upwards or sideways, and an object in no layer" {
	toy_tree
	check_toy layers
	toy_object libbysyscall/io/tcp/stream stream middle
	toy_object libbysyscall/io/socket/queue queue stream
	toy_object libbysyscall/raw/answer answer top
	toy_object libbysyscall/stray stray
	run -1 check_toy layers
	has "queue.o (io socket) uses stream of"
	has "answer.o (raw) uses top of"
	has "stray.o is in no layer"
	((${#lines[@]} == 3))
}

@test "the check finds a borrowed object, and an empty folder" {
	toy_tree
	cc "$toy"/{common,daemon}/*.o -o "$toy/command"
	check_toy links command common daemon
	cc "$toy"/{common,daemon,libbysyscall/core}/*.o -o "$toy/command"
	run -1 check_toy links command common daemon
	has "command links middle of libbysyscall/core/middle.o"
	run -1 check_toy circles bpf
	has "no object is built from bpf/"
}

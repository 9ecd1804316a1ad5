#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Programs that are built in other ways, as docs/limits.md describes them.

load ../support/common

setup_file() { start; }

@test "a musl program is served" {
	needs musl-gcc
	musl-gcc "$SOURCE/tests/fixtures/ask.c" -o "$TMPDIR/ask-musl"
	run -0 bysyscall run --stats "$TMPDIR/ask-musl"
	has "getpid: bypassed"
	# An inherited filter need not permit what musl's loader does not call.
	[[ $(uname -m) != x86_64 ]] || (($(count_syscalls openat -E LD_PRELOAD="$LIBRARY" "$TMPDIR/ask-musl") == 0))
}

# Usage: is_served_with_the_loaders_open LIBC PROGRAM
is_served_with_the_loaders_open() {
	run -0 env LD_PRELOAD="$LIBRARY" BYSYSCALL_LOG=info "$FIXTURES/confine" "$@"
	has "getpid: bypassed"
}

@test "a filter may permit only the arguments with which glibc's loader opens files" {
	is_served_with_the_loaders_open glibc "$FIXTURES/ask"
}

@test "a filter may permit only the arguments with which musl's loader opens files" {
	needs musl-gcc
	musl-gcc "$SOURCE/tests/fixtures/ask.c" -o "$TMPDIR/ask-musl"
	is_served_with_the_loaders_open musl "$TMPDIR/ask-musl"
}

@test "AddressSanitizer works when it comes first, or is told not to care" {
	needs cc
	cc -fsanitize=address "$SOURCE/tests/fixtures/ask.c" -o "$TMPDIR/ask-asan"
	run ! bysyscall run "$TMPDIR/ask-asan"
	has "ASan runtime does not come first"
	for setting in ASAN_OPTIONS=verify_asan_link_order=0 \
		LD_PRELOAD="$(cc -print-file-name=libasan.so)"; do
		run -0 env "$setting" bysyscall run --stats "$TMPDIR/ask-asan"
		has "getpid: bypassed"
	done
}

@test "a 32-bit child runs, after a line from its loader" {
	[[ -x /usr/lib32/libc.so.6 ]] || skip "there is no 32-bit libc"
	run -0 bysyscall run /usr/lib32/libc.so.6
	has "wrong ELF class"
	has "GNU C Library"
}

@test "a container that can open the host's pin does not use it, and asks for the broker" {
	run -0 unshare --pid --fork bysyscall run --stats getpid 100
	has "getpid() (1)"
	has "no broker listens"
}

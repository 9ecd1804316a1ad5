#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# One build of the libraries loads, and bypasses, in programs of every libc.

load ../support/common

BUILDS=("$BUILD" "$BUILD"/tests/packaged/{debian,ubuntu,fedora})

setup() { start; }

use() {
	userland=$BUILD/tests/userlands/$1
	[[ -x $userland/bare ]] || skip "$1 is not here; 'make test' could not fetch it"
}

# Usage: passes PROGRAM LIBRARY
passes() {
	echo "$1 with $2:"
	run -0 env CASES='*' WRAPPER="LD_PRELOAD=$2" "$BUILD/tests/runner" "$userland/$1"
	echo "$output"
	[[ ${lines[0]} == "ok 1 - calls_are_true_and_bypassed"* && ${lines[0]} != *SKIP* ]]
	[[ $output != *"not ok"* ]]
}

is_served() {
	use "$1"
	for library in libbysyscall.so libbysyscall-io.so; do
		for build in "${BUILDS[@]}"; do
			passes bare "$build/$library"
		done
		passes threaded "$BUILD/$library"
		passes host "$BUILD/$library"
	done
}

# Usage: ask_with VARIABLE=VALUE...
ask_with() { run -0 env BYSYSCALL_LOG=info "$@" "$userland/ask"; }

@test "the libraries need only libc, and nothing that an old loader lacks" {
	needs readelf
	for build in "${BUILDS[@]}"; do
		for library in "$build"/libbysyscall{,-io}.so; do
			run -0 readelf -dW "$library"
			[[ $(grep NEEDED <<<"$output" | grep -o '\[.*') == "[libc.so.6]" ]]
			[[ $output == *GNU_HASH* && $output != *RELR* && $output != *TEXTREL* ]]
			run -0 readelf -rW "$library"
			run -1 grep -vE '_(RELATIVE|GLOB_DAT|JUMP_SLOT|64|ABS64|TPOFF64|TLS_TPREL(64)?)$' \
				<(grep -o 'R_[A-Z0-9_]*' <<<"$output")
			run -0 readelf -VW "$library"
			run -1 grep -vE '^Name: GLIBC_2\.([0-9]|1[0-7])(\.[0-9]+)?$' \
				<(sed '0,/Version needs/d' <<<"$output" | grep -o 'Name: [^ ]*')
		done
	done
}

@test "the packagers' builds keep their stack protector" {
	needs nm
	for build in "${BUILDS[@]:1}"; do
		run -0 nm "$build/libbysyscall-io.so"
		has " U __stack_chk_fail"
	done
}

@test "glibc 2.17 and musl have every name that the libraries may import" {
	needs nm
	for name in glibc-2.17 musl; do
		use $name
		nm -DP --defined-only "$userland"/lib/{libc.so*,ld.so} | sed 's/ .*//; s/@@/@/' >"$TMPDIR/$name"
	done
	# shellcheck disable=SC2016 # awk expands them
	run -0 awk -v column="$([[ $(uname -m) == x86_64 ]] && echo 2 || echo 3)" '
		FILENAME ~ /glibc/ { glibc[$1]; sub(/@.*/, ""); glibc[$1 "@unversioned"]; next }
		FILENAME ~ /musl/ { musl[$1]; next }
		/^[^#]/ && $column != "none" && !($1 in musl && ($1 "@" $column) in glibc)
	' "$TMPDIR"/{glibc-2.17,musl} "$SOURCE/libbysyscall/imports"
	[[ -z $output ]]
}

@test "glibc 2.17 programs are served" { is_served glibc-2.17; }

@test "glibc 2.28 programs are served" { is_served glibc-2.28; }

@test "musl programs are served" { is_served musl; }

@test "another interposer keeps its calls in a program without libdl" {
	use glibc-2.17
	for preload in "$BUILD/libbysyscall.so:fake_uid.so" "fake_uid.so:$BUILD/libbysyscall.so"; do
		ask_with LD_PRELOAD="$preload"
		has "uid 4242"
		has "getpid: bypassed"
	done
}

@test "writes are batched on old glibc, and the process outlives the extra thread" {
	for name in glibc-2.17 glibc-2.28; do
		use $name
		run -0 env CASES='*' "$BUILD/tests/runner" "$userland/modes"
		[[ $output == "ok 1 - "*$'\n1..1' && $output != *SKIP* ]]
	done
}

@test "the I/O modes say why they stand aside without libpthread" {
	use glibc-2.17
	ask_with LD_PRELOAD="$BUILD/libbysyscall-io.so" BYSYSCALL_IO=read,batch
	has "the I/O modes need libpthread"
	has "getpid: bypassed"
	ask_with LD_PRELOAD="$BUILD/libbysyscall-io.so:libpthread.so.0" BYSYSCALL_IO=read,batch
	[[ $output == *"getpid: bypassed"* && $output != *"I/O"* ]]
}

@test "the I/O modes say why they stand aside under musl" {
	use musl
	ask_with LD_PRELOAD="$BUILD/libbysyscall-io.so" BYSYSCALL_IO=read,batch
	has "the I/O modes need glibc"
	has "getpid: bypassed"
}

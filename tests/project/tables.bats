#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What derives from the tables of calls, groups and modes in common/.

load ../support/common

setup() {
	needs cc make
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$SOURCE"/{Makefile,bysyscall.spec,bpf,common,libbysyscall,mk,packaging,scripts} .
	unset MAKEFLAGS
}

# Usage: add_row TABLE ROW
add_row() { sed -i "/^#define $1(X)/a $2 \\\\" common/*.h; }

build() { make -s -j2 O=out CFLAGS=-O0 "$@"; }

@test "an id call without its function, or with one of another kind, does not build" {
	add_row FOR_EACH_ID_CALL 'X(getpgrp, GROUP_PID, FIELD)'
	run ! build out/libbysyscall/preload/identity.o
	has locate_getpgrp
	sed -i '/X(getpgrp/d; s/CHECKED_FIELD)/FIELD)/' common/calls.h
	run ! build out/libbysyscall/preload/identity.o
	has locate_getppid
}

@test "a time call without its wrapper does not link" {
	add_row FOR_EACH_TIME_CALL 'X(gettimeofday, GROUP_CPUTIME, CLOCK)'
	run ! build out/libbysyscall.so
	has gettimeofday
}

@test "one row and one function give a call its wrapper, its case in syscall() and its statistics" {
	# The slot has no field for it, so this one lies: it says that the group is the thread's id.
	add_row FOR_EACH_ID_CALL 'X(getpgid, GROUP_PID, FIELD)'
	sed -i '/^#pragma GCC visibility push/a #define locate_getpgid locate_gettid' \
		libbysyscall/core/calls/identity.h
	build out/libbysyscall.so
	cc -x c - -o ask <<-'END'
		#include <sys/syscall.h>
		#include <unistd.h>
		int main(void) { return getpgid(0) != getpid() || syscall(SYS_getpgid, 0) != getpid(); }
	END
	bysyscall start
	run -0 env LD_PRELOAD="$PWD/out/libbysyscall.so" BYSYSCALL_LOG=info ./ask
	bysyscall stop
	has "getpgid: bypassed 2 times"
}

@test "a new group or mode is offered by the completion" {
	add_row FOR_EACH_GROUP 'X(limits, 1 << 6, "getrlimit")'
	add_row FOR_EACH_MODE 'X(pipes, MODE_PIPES, "splice")'
	build out/completion.bash
	grep -e "--calls).*limits pid creds" out/completion.bash
	grep -e "--io).*pipes read coalesce" out/completion.bash
}

@test "the help, the errors and the manual page name every group and mode" {
	for pair in 'groups.h start --calls' 'modes.h run --io'; do
		read -r table command option <<<"$pair"
		mapfile -t names < <(sed -n 's/^\tX(\([a-z]*\),.*/\1/p' "common/$table")
		((${#names[@]} > 3))
		run -2 bysyscall "$command" "$option" nonesuch true
		has "choose from ${names[*]}"
		for name in "${names[@]}"; do
			bysyscall --help | grep -P "^ +$name\t"
			grep -w "$name" "$SOURCE/docs/bysyscall.8"
		done
	done
}

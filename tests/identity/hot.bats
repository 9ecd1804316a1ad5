#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# When the library waits before it enrols. hot_test.c tests the wait itself.

load ../support/common

setup_file() { start; }

# Runs a command, or one of our functions, with the library in an /etc/ld.so.preload of its own.
everywhere() {
	local etc=$BATS_TEST_TMPDIR/etc

	mkdir -p "$etc"
	cp /etc/{ld.so.cache,passwd,group} "$etc"
	echo "${PRELOADED:-$LIBRARY}" >"$etc/ld.so.preload"
	export -f count_syscalls waits does_not_wait pins_opened
	# shellcheck disable=SC2016 # the inner shell's
	unshare --mount bash -ec 'mount --bind "$0" /etc; "$@"' "$etc" "$@"
}

# Of a command that calls getpid() 1,000 times.
waits() {
	local count
	count=$(count_syscalls getpid "$@") && ((count > 350 && count < 450))
}

does_not_wait() {
	local count
	count=$(count_syscalls getpid "$@") && ((count < 50))
}

pins_opened() {
	local log
	log=$(mktemp)
	strace -f -qq -e trace=%file,bpf -o "$log" "$@" >/dev/null || return
	grep -c -e /run/bysyscall -e 'bpf(' "$log" || true
}

@test "with hot, a short script opens no pin" {
	[[ $(pins_opened -E LD_PRELOAD="$LIBRARY" -E BYSYSCALL_ENROL=hot bash -c 'id; true') == 0 ]]
	[[ $(everywhere pins_opened -E BYSYSCALL_ENROL=hot bash -c 'id; true') == 0 ]]
	(($(pins_opened -E LD_PRELOAD="$LIBRARY" bash -c 'id; true') > 0))
}

@test "/etc/ld.so.preload has the same default, and hot overrides it" {
	everywhere does_not_wait getpid 1000
	everywhere does_not_wait -E LD_PRELOAD="$FIXTURES/nesting.so" getpid 1000
	PRELOADED=$BUILD/libbysyscall-io.so everywhere does_not_wait getpid 1000
	everywhere waits -E BYSYSCALL_ENROL=hot getpid 1000
}

@test "a program that is given the library enrols at its first call, even if all have it" {
	cp "$LIBRARY" "$TMPDIR/renamed.so"
	does_not_wait -E LD_PRELOAD="$TMPDIR/renamed.so" getpid 1000
	for where in "" everywhere; do
		$where does_not_wait -E LD_PRELOAD="$LIBRARY" getpid 1000
		$where does_not_wait bysyscall run getpid 1000
		$where does_not_wait bysyscall run --io batch getpid 1000
		$where does_not_wait "$FIXTURES/ask-linked"
		$where does_not_wait "$FIXTURES/ask-wrapped"
	done
}

@test "a program that opens the library enrols at its first call" {
	does_not_wait "$FIXTURES/opener" "$LIBRARY"
	waits -E BYSYSCALL_ENROL=hot "$FIXTURES/opener" "$LIBRARY"
}

@test "statistics never wait under --raw" {
	run -0 env BYSYSCALL_ENROL=hot bysyscall run --raw --stats getpid 100
	has "getpid: bypassed"
}

@test "statistics never wait" {
	run -0 env BYSYSCALL_ENROL=hot bysyscall run --stats getpid 100
	[[ $output =~ getpid:\ bypassed\ (100|9.)\ times ]]
	run -0 everywhere env BYSYSCALL_LOG=info getpid 100
	[[ $output =~ getpid:\ bypassed\ (100|9.)\ times ]]
}

@test "values work as people type them, and a mistake is named and changes nothing" {
	for value in HOT ' Hot ' $'hot\r' 'hot,'; do
		waits -E LD_PRELOAD="$LIBRARY" -E BYSYSCALL_ENROL="$value" getpid 1000
	done
	does_not_wait -E LD_PRELOAD="$LIBRARY" -E BYSYSCALL_ENROL=' FIRST ' getpid 1000
	for value in ho hotter 'hot first'; do
		does_not_wait -E LD_PRELOAD="$LIBRARY" -E BYSYSCALL_ENROL="$value" getpid 1000
		run -0 env BYSYSCALL_ENROL="$value" bysyscall run --stats getpid
		has "BYSYSCALL_ENROL is neither hot nor first"
	done
	run -0 env BYSYSCALL_ENROL=' ' bysyscall run --stats getpid
	[[ $output != *BYSYSCALL_ENROL* ]]
}

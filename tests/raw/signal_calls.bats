#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The signal calls that the runtime takes over give the kernel's results and effects.

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures

setup() { cd "$BATS_TEST_TMPDIR" || return; }

agrees_with_kernel() {
	"$RAW/signal_calls" "$1" "$2" >expected
	grep -q ': -14 ' expected
	bysyscall run "${@:3}" -- "$RAW/signal_calls" "$1" "$2" >actual || echo "status $?" >>actual
	diff expected actual | head -20
	cmp -s expected actual
}

@test "rt_sigaction checks its arguments as the kernel does, under a hook" {
	agrees_with_kernel action inline --hook "$RAW/guard.so"
	agrees_with_kernel action inline --hook "$RAW/watch.so"
}

@test "rt_sigaction checks its arguments as the kernel does, under --strict" {
	needs_strict
	agrees_with_kernel action inline --raw --strict
	agrees_with_kernel action trapped --raw --strict
	agrees_with_kernel action trapped --hook "$RAW/watch.so" --strict
}

@test "rt_sigprocmask checks its arguments as the kernel does, under a hook" {
	agrees_with_kernel mask inline --hook "$RAW/watch.so"
}

@test "rt_sigprocmask checks its arguments as the kernel does, under --strict" {
	needs_strict
	agrees_with_kernel mask inline --raw --strict
	agrees_with_kernel mask trapped --raw --strict
	agrees_with_kernel mask trapped --hook "$RAW/watch.so" --strict
}

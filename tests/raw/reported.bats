#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A hook that cannot be applied is reported. This one refuses to remove a file.
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
RAW=$BUILD/tests/raw/fixtures
STEPS=$RAW/steps
HOOKED=(bysyscall run --hook "$RAW/guard.so" -- "$STEPS")
STRICT=(bysyscall run --strict --hook "$RAW/guard.so" -- "$STEPS")

setup() { cd "$BATS_TEST_TMPDIR" || return; }

needs_mdwe() { "$STEPS" mdwe 2>/dev/null || skip "this kernel has no PR_SET_MDWE"; }

try_to_remove() {
	touch victim
	run -0 --separate-stderr "$@" remove victim
}

applied() {
	try_to_remove "$@"
	[[ $output == kept && -e victim ]]
}

# The steps remove the file natively, and under the hook do so only with a report.
applied_or_reported() {
	try_to_remove "$STEPS" "$@"
	[[ $output == removed ]]
	try_to_remove "${HOOKED[@]}" "$@"
	[[ $output == kept && -e victim || $output == removed && $stderr == *unpatched* ]]
}

@test "a hook is applied, without a report, when nothing is in the way" {
	applied "${HOOKED[@]}" exec "$STEPS" load "$RAW/remover.so"
	[[ -z $stderr ]]
}

@test "a hook is applied or reported when MDWE is set before the command" {
	needs_mdwe
	# shellcheck disable=SC2030 # for this test alone
	HOOKED=("$STEPS" mdwe exec "${HOOKED[@]}")
	applied_or_reported
}

@test "a hook is applied or reported when MDWE is set before an exec" {
	needs_mdwe
	applied_or_reported mdwe exec "$STEPS"
}

@test "a hook is applied or reported when MDWE is set before a dlopen" {
	needs_mdwe
	applied_or_reported mdwe load "$RAW/remover.so"
}

@test "--strict applies a hook whenever MDWE is set" {
	needs_strict
	needs_mdwe
	applied "$STEPS" mdwe exec "${STRICT[@]}"
	applied "${STRICT[@]}" mdwe exec "$STEPS"
	applied "${STRICT[@]}" mdwe load "$RAW/remover.so"
}

@test "a hook is applied or reported in a library with text relocations" {
	applied_or_reported load "$RAW/remover-textrel.so"
	! has_strict || applied "${STRICT[@]}" load "$RAW/remover-textrel.so"
}

@test "a hook is applied or reported in a library loaded after chroot" {
	cp "$RAW/remover.so" .
	applied_or_reported chroot . load /remover.so
}

@test "a hook is applied or reported in a program exec'd after a seccomp filter" {
	applied_or_reported seccomp exec "$STEPS"
}

@test "a hook is applied or reported in a library loaded after a seccomp filter" {
	applied_or_reported seccomp load "$RAW/remover.so"
}

@test "a hook is reported under an inherited filter that kills for a call of the runtime's" {
	ulimit -c 0
	# madvise, shmget, shmat, shmctl, ptrace, rt_sigtimedwait and process_vm_writev
	numbers=(28 29 30 31 101 128 311)
	[[ $(uname -m) == x86_64 ]] || numbers=(233 194 196 195 117 137 271)
	for number in "${numbers[@]}"; do
		# shellcheck disable=SC2031
		try_to_remove "$STEPS" forbid "$number" exec "${HOOKED[@]}"
		[[ $output == removed && $stderr == *unpatched* ]]
	done
}

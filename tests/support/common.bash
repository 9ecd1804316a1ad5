# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # bats sets $output, and the tests use the rest

bats_require_minimum_version 1.5.0

LIBRARY=$BUILD/libbysyscall.so
FIXTURES=$BUILD/tests/fixtures
SOURCE=${BATS_TEST_DIRNAME%/tests*}
VERSION=$(sed -n 's/^Version: *//p' "$SOURCE/bysyscall.spec")

start() { bysyscall start --hooks "$HOOKS" "$@"; }
start_with_files() { start --calls pid,creds,cputime,files "$@"; }
as_user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
status_of() { bysyscall status --json | jq -r "$1"; }
has() { [[ $output == *"$1"* ]]; }

# The command failed with one line, which names the cause.
refused() { [[ ${#lines[@]} == 1 && $output == "bysyscall: "*"$1"* ]]; }

# Prints how often a command and its children make the syscalls in a comma-separated list.
count_syscalls() {
	local log
	log=$(mktemp)
	strace -f -qq -e trace="$1" -e signal=none -o "$log" "${@:2}" >/dev/null || return
	grep -cv 'resumed>' "$log" || true
}

# Runs the cases of C files, named without "_test.c". WRAPPER goes before each case's command. A
# case may be skipped only if it needs the daemon's commands, or if it is skipped unwrapped too.
suites_pass() {
	local program skipped
	for suite; do
		program=$BUILD/tests/${suite}_test
		run -0 "$BUILD/tests/runner" "$program"
		[[ $output != *"not ok"* ]]
		grep -Eq '^ok [0-9]+ - \w+$' <<<"$output"
		while read -r _ _ _ skipped _; do
			[[ $(CASES=$skipped WRAPPER='' "$BUILD/tests/runner" "$program") == *"# SKIP"* ]]
		done < <(grep '# SKIP' <<<"$output" | grep -v 'cannot command the daemon')
	done
}

# Retries a command for a bounded time, so that what never happens fails the test.
eventually() {
	local deadline=$((SECONDS + (IN_GUEST ? 240 : 30)))
	until "$@"; do
		((SECONDS < deadline)) || return
		sleep 0.05
	done
}

has_strict() { [[ $(uname -m) == x86_64 ]]; }
needs_strict() { has_strict || skip "--strict needs x86-64"; }

needs() {
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

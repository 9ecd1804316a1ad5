# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the tests use these
# A running process with one child, for the commands that take a pid.

BUSY=$FIXTURES/busy

serve() {
	"$@" >/dev/null 2>&1 3>&- &
	service=$!
	eventually has_worker
}

has_worker() { worker=$(pgrep -x worker -P "$service,$(pgrep -d, -P "$service" || echo "$service")"); }

teardown() {
	[[ -z $service ]] || { kill -KILL "$service" && wait "$service" 2>/dev/null; } || true
	service=
	bysyscall stop >/dev/null
}

# Usage: put_in_cgroup PID PATH   Only as /proc shows it in this sandbox.
put_in_cgroup() {
	echo "0::$2" >"$BATS_TEST_TMPDIR/cgroup.$1"
	mount --bind "$BATS_TEST_TMPDIR/cgroup.$1" "/proc/$1/cgroup"
}

look() { "$@" bysyscall status --json -p "$service" | tee "$BATS_TEST_TMPDIR/status"; }
shows() { jq -e "$1" "$BATS_TEST_TMPDIR/status"; }
has_open_gates() { python3 "$SOURCE/tests/support/gates.py" "$service"; }

# By the kernel's own account: of its next 30 syscalls, only its check on the tracer is a getuid.
is_bypassing() {
	local calls
	calls=$(strace -qq -p "$1" 2>&1 | head -30)
	[[ $calls == *nanosleep* && $calls != *getuid*getuid* ]]
}

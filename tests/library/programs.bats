#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Real programs, as root and as an ordinary user.

load ../support/common

setup_file() { start; }

# The program prints what it does natively, and keeps few of its identity syscalls: those that libc
# makes for itself, and those of vfork children.
same_output_fewer_syscalls() {
	needs "$1"
	cd "$TMPDIR" || return
	for id in 0 65534; do
		switch=(setpriv --reuid "$id" --regid "$id" --clear-groups env HOME="$TMPDIR")
		[[ $("${switch[@]}" bysyscall run "$@") == "$("${switch[@]}" "$@")" ]]
		own=$("$FIXTURES/count" "${switch[@]}" true)
		native=$("$FIXTURES/count" "${switch[@]}" "$@")
		preloaded=$("$FIXTURES/count" "${switch[@]}" bysyscall run "$@")
		echo "uid $id: $((native - own)) syscalls natively, $((preloaded - own)) preloaded"
		((native > own && (preloaded - own) * 4 <= native - own))
	done
}

@test "python3" {
	same_output_fewer_syscalls python3 -c '
import os, threading
def ask():
    for _ in range(200):
        ids = os.getpid(), threading.get_native_id(), os.getresuid(), os.getegid()
    assert os.readlink("/proc/thread-self") == "%d/task/%d" % ids[:2]
    print(ids[2:], flush=True)
ask()
if os.fork():
    print(os.wait()[1])
else:
    threading.Thread(target=ask).start()'
}

@test "bash" {
	# shellcheck disable=SC2016 # the inner shell's
	same_output_fewer_syscalls bash -c 'for i in {1..50}; do : $BASHPID; done
		(read -r pid _ </proc/self/stat; echo $((pid == BASHPID)) $UID)'
}

@test "openssl" {
	same_output_fewer_syscalls openssl rand -out /dev/null 400000
}

@test "perl" {
	# shellcheck disable=SC2016 # Perl's
	same_output_fewer_syscalls perl -e '$sum += $< + $> + getppid() * 0 for 1..200; print $sum'
}

@test "git" {
	# shellcheck disable=SC2016 # for the inner shell
	same_output_fewer_syscalls sh -ec 'cd "$(mktemp -d)"; git init -q -b main; echo text >file
		git add file; git -c user.name=test -c user.email=test@localhost commit -qm test
		git rev-parse HEAD^{tree}'
}

@test "make, and what it runs" {
	printf 'all:\n\t@id -u\n\t@getpid 100 | cut -c 1-7\n' >"$TMPDIR/Makefile"
	same_output_fewer_syscalls make
}

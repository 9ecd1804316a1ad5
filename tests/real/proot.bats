#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# proot -0 is a tracer that rewrites the results of syscalls, so that a user seems to be root. It
# picks the calls with a seccomp filter, or with PROOT_NO_SECCOMP=1 it stops at every one.

load real

fake_root() { offline "${AS_USER[@]}" "${ENV[@]}" "${SETTINGS[@]}" proot -0 "$@"; }

ids_are_proots() {
	needs proot
	SETTINGS=("$@")
	same_as_native fake_root id -u
	[[ $output == 0 ]]
	same_as_native fake_root "$PROGRAMS/ids" setuid
	has "at first: uid 0 euid 0 gid 0 egid 0"
	has "after setuid: uid 1234 euid 1234 gid 4321 egid 4321"
	LOG=info same_as_native fake_root "$PROGRAMS/ids" threads
	[[ $output != *WRONG* ]]
	was_loaded
}

@test "a program sees the ids that proot fakes, with a daemon" {
	with_daemon
	ids_are_proots
}

@test "a program sees the ids that proot fakes, with no daemon" {
	ids_are_proots
}

@test "a program sees the ids that proot fakes without seccomp, with a daemon" {
	with_daemon
	ids_are_proots PROOT_NO_SECCOMP=1
}

@test "a program sees the ids that proot fakes without seccomp, with no daemon" {
	ids_are_proots PROOT_NO_SECCOMP=1
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What the libraries export.

load ../support/common

# Prints the entries for this architecture from the named lists.
listed() {
	(cd "$SOURCE/tests/library" && cat "$@") |
		awk -v arch="$(uname -m)" '/^[^#]/ && (NF == 1 || $2 == arch) { print $1 }' | sort
}

# Leaves out the symbols that only name a version.
exported() { nm -DP --defined-only "$1" | awk '$2 != "A" { print $1 }' | sort; }

@test "libbysyscall.so exports exactly what its list says" {
	needs nm
	diff -u <(listed libbysyscall.exports) <(exported "$LIBRARY")
}

@test "libbysyscall-io.so exports exactly what the two lists say" {
	needs nm
	diff -u <(listed libbysyscall{,-io}.exports) <(exported "$BUILD/libbysyscall-io.so")
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# bats file_tags=toolchain

load support/common

# A copy, since other paths are compiled in.
build() { make -s -j2 -C "$SOURCE" O="$TMPDIR/build" "$@"; }

setup_file() { start; }

@test "the default install makes the documented preload path work, and uninstall undoes it" {
	root=$BATS_TEST_TMPDIR/root
	build install DESTDIR="$root"
	run -0 env LD_PRELOAD="$root/usr/lib64/libbysyscall.so" BYSYSCALL_LOG=info \
		"$root/usr/libexec/bysyscall/getpid" 1000
	has "getpid: bypassed"
	run -0 "$root/usr/bin/bysyscall" run printenv LD_PRELOAD
	has "$root/usr/lib"
	build uninstall DESTDIR="$root"
	[[ -z $(find "$root" ! -type d) ]]
}

@test "PREFIX and LIBDIR are honoured, and pkg-config finds the header and the library" {
	prefix=$BATS_TEST_TMPDIR/opt
	build install DESTDIR=/ PREFIX="$prefix" LIBDIR="$prefix/libs"
	[[ $("$prefix/bin/bysyscall" run printenv LD_PRELOAD) == "$prefix/libs/libbysyscall.so" ]]
	cd "$BATS_TEST_TMPDIR"
	cat >main.c <<-'END'
		#include <bysyscall/bysyscall.h>
		#include <stdio.h>
		int main(void) { return !printf("%s %s", bysyscall_version(), bysyscall_status() ?: "on"); }
	END
	# shellcheck disable=SC2046 # several words
	cc main.c $(PKG_CONFIG_PATH=$prefix/libs/pkgconfig pkg-config --cflags --libs bysyscall)
	[[ $(LD_LIBRARY_PATH=$prefix/libs ./a.out) == "$(<"$SOURCE/VERSION") on" ]]
}

@test "a musl program is served too" {
	needs musl-gcc
	musl-gcc "$SOURCE/tests/fixtures/ask.c" -o "$TMPDIR/ask-musl"
	run -0 bysyscall run --stats "$TMPDIR/ask-musl"
	has "getpid: bypassed"
}

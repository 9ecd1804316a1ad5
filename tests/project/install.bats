#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Building and installing from source.

load ../support/common

TREE=$TMPDIR/bysyscall-$VERSION
build() { make -s -j2 -C "$TREE" "$@"; }

# Those that a clone would have, as they are now.
copy_tracked_files() {
	mkdir "$TMPDIR/clone"
	printf '[safe]\ndirectory = *\n' >"$TMPDIR/gitconfig"
	GIT_CONFIG_GLOBAL=$TMPDIR/gitconfig git -C "$SOURCE" ls-files -z |
		tar -C "$SOURCE" --null -T - -c | tar -x -C "$TMPDIR/clone"
}

# The tests use the tree of a clone's tarball, which must build outside git and with no kernel BTF.
setup_file() {
	local origin=$SOURCE
	start
	command -v cc >/dev/null || return 0
	[[ ! -e $SOURCE/.git ]] || { copy_tracked_files && origin=$TMPDIR/clone; }
	make -s -C "$origin" O="$TMPDIR" dist
	tar -xf "$TMPDIR/dist/bysyscall-$VERSION.tar.gz" -C "$TMPDIR"
	unshare -m sh -c "mount -t tmpfs none /sys/kernel/btf && make -s -j2 -C '$TREE'"
}
setup() { needs cc; }

@test "the default install makes the documented preload path work, and uninstall undoes it" {
	root=$BATS_TEST_TMPDIR/root
	build install DESTDIR="$root"
	run -0 env LD_PRELOAD="$root/usr/lib64/libbysyscall.so" BYSYSCALL_LOG=info \
		"$root/usr/libexec/bysyscall/getpid" 1000
	has "getpid: bypassed"
	run -0 "$root/usr/bin/bysyscall" run printenv LD_PRELOAD
	has "$root/usr/lib"
	[[ $(cd "$root/usr/lib/bysyscall/lib" && echo *) == "libbysyscall-io.so libbysyscall.so" ]]
	grep -q 'hostPath: /usr/lib/bysyscall/lib$' "$root/etc/cdi/bysyscall.yaml"
	run -1 grep -r '@[A-Z_]*@' "$root/etc" "$root/usr/lib/systemd"
	folder=$(stat -c %i "$root/usr/lib/bysyscall/lib")
	exec {library}<"$root/usr/lib/bysyscall/lib/libbysyscall.so"
	build install DESTDIR="$root"
	[[ $(stat -c %i "$root/usr/lib/bysyscall/lib") == "$folder" ]]
	[[ ! /dev/fd/$library -ef $root/usr/lib/bysyscall/lib/libbysyscall.so ]]
	echo edited >"$(echo "$root"/etc/*/bysyscall)"
	build install uninstall DESTDIR="$root" -j1
	grep -rq edited "$root/etc"
	rm -r "${root:?}/etc"
	[[ -z $(find "$root" ! -type d) ]]
}

@test "PREFIX and LIBDIR are honoured, and pkg-config finds the header and the library" {
	prefix=$BATS_TEST_TMPDIR/opt
	build install DESTDIR=/ PREFIX="$prefix" LIBDIR="$prefix/libs" OPTIONS_FILE="$prefix/options"
	[[ $("$prefix/bin/bysyscall" run printenv LD_PRELOAD) == "$prefix/libs/libbysyscall.so" ]]
	cd "$BATS_TEST_TMPDIR"
	cat >main.c <<-'END'
		#include <bysyscall/bysyscall.h>
		#include <stdio.h>
		int main(void) { return !printf("%s %s", bysyscall_version(), bysyscall_status() ?: "on"); }
	END
	# shellcheck disable=SC2046 # several words
	cc main.c $(PKG_CONFIG_PATH=$prefix/libs/pkgconfig pkg-config --cflags --libs bysyscall)
	[[ $(LD_LIBRARY_PATH=$prefix/libs ./a.out) == "$VERSION on" ]]
}

@test "the pages that the man pages and the messages name are installed" {
	build install DESTDIR="$BATS_TEST_TMPDIR"
	cd "$BATS_TEST_TMPDIR/usr"
	mapfile -t pages < <(grep -raohE '\b[a-z]+\.md\b' share/man bin lib* | sort -u)
	((${#pages[@]} > 3))
	for page in "${pages[@]}"; do [[ -s share/doc/bysyscall/$page ]]; done
}

@test "make and make install do the main job, with the real paths and the source gone" {
	cd "$BATS_TEST_TMPDIR"
	# The real paths, in a copy of the system that only this shell sees.
	# shellcheck disable=SC2016 # the inner shell's
	run -0 unshare -m sh -ec 'for top in usr etc var; do
			mkdir $top $top.work
			mount -t overlay -o lowerdir=/$top,upperdir=$top,workdir=$top.work none /$top
		done
		make -s -C "$0" install && mount -t tmpfs none "$0" && cd /
		/usr/bin/bysyscall --hooks $HOOKS --slots 100
		LD_PRELOAD=/usr/lib64/libbysyscall.so BYSYSCALL_LOG=info /usr/libexec/bysyscall/getpid 99' "$TREE"
	has "getpid: bypassed"
}

@test "uninstall unloads the daemon first" {
	prefix=$BATS_TEST_TMPDIR/opt
	places=(PREFIX="$prefix" SYSCONFDIR="$prefix/etc" OPTIONS_FILE="$prefix/options" REFRESH_LOADER=)
	build install "${places[@]}"
	start
	build uninstall "${places[@]}"
	run -3 bysyscall status
	[[ ! -e $prefix/bin/bysyscall && ! -e /run/bysyscall-broker ]]
}

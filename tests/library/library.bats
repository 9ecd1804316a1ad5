#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The ways to load the library, and the company that it keeps.

load ../support/common

setup_file() { start; }

@test "getpid checks every answer, and none is a syscall" {
	run -0 env LD_PRELOAD="$LIBRARY" getpid 1000
	[[ $output =~ ^1000\ pid\ from\ getpid\(\)\ \(([0-9]+)\)\ matches\ pid\ from\ syscall\ \(([0-9]+)\)$ ]]
	(($(count_syscalls getpid getpid 1000) == 1001))
	(($(count_syscalls getpid bysyscall run getpid 1000) < 10))
}

@test "getpid exits 1 on a wrong answer, and 2 on a wrong count" {
	run -1 strace -o /dev/null -e inject=getpid:retval=1:when=5 getpid 10
	run -2 getpid ten
}

@test "linking with -lbysyscall, or with --wrap, bypasses too" {
	(($(count_syscalls getpid "$FIXTURES/ask-linked") < 10))
	(($(count_syscalls getpid "$FIXTURES/ask-wrapped") < 10))
}

@test "the library has a soname, needs only libc, and exports only its interface" {
	needs readelf
	run -0 readelf -dW "$LIBRARY"
	has "[libbysyscall.so.0]"
	[[ $(grep NEEDED <<<"$output" | grep -cv -e 'libc\.so' -e ld-linux) == 0 ]]
	exported=$(readelf --dyn-syms -W "$LIBRARY" | awk '$5 == "GLOBAL" && $7 != "UND" { print $8 }')
	for name in $exported; do
		[[ $name == bysyscall_* || $name == __wrap_* ]] || grep -qx "__wrap_$name" <<<"$exported"
	done
}

# Of a program that never asks: the names of the syscalls from our first on.
connecting_calls() {
	strace -qq -o "$BATS_TEST_TMPDIR/calls" -E LD_PRELOAD="$LIBRARY" true
	sed -n '/query-v/,$s/(.*//p' "$BATS_TEST_TMPDIR/calls" | xargs
}

@test "connecting takes seven syscalls, and finding no daemon takes one" {
	[[ $(connecting_calls) == "openat read close bpf mmap close madvise exit_group" ]]
	export -f connecting_calls
	export LIBRARY
	[[ $(unshare -m bash -c 'umount /run/bysyscall-broker/bpf && connecting_calls') == "openat exit_group" ]]
}

@test "statistics go to stderr, and only when asked for" {
	run -0 --separate-stderr bysyscall run --stats -- getpid 1000
	# shellcheck disable=SC2154 # bats sets it
	[[ $stderr =~ ^getpid:\ bypassed\ (1000|99.)\ times$ ]]
	run -0 env BYSYSCALL_LOG=' INFO' LD_PRELOAD="$LIBRARY" id
	has "geteuid: bypassed"
	run -0 --separate-stderr bysyscall run getpid 1000
	[[ -z $stderr ]]
}

@test "statistics say why nothing was bypassed" {
	run -0 unshare -m sh -c 'umount /run/bysyscall /run/bysyscall-broker/bpf && bysyscall run --stats getpid'
	has "run 'sudo bysyscall'"
	run -0 env BYSYSCALL_CALLS=creds,pdi bysyscall run --stats getpid
	has "BYSYSCALL_CALLS leaves it out"
	has "unknown group"
	run -0 bysyscall run --stats true
	has "none of the calls"
}

@test "run keeps an existing preload, and passes on the exit status" {
	run -0 env LD_PRELOAD="$FIXTURES/nesting.so" bysyscall run bysyscall run printenv LD_PRELOAD
	[[ $output == "$FIXTURES/nesting.so:$LIBRARY" ]]
	run -42 bysyscall run sh -c 'exit 42'
	run -127 bysyscall run no-such-program
	refused "'no-such-program'"
}

@test "calls from an earlier constructor or an allocator are true" {
	other="$FIXTURES/early.so:$FIXTURES/nesting.so"
	for preload in "$LIBRARY:$other" "$other:$LIBRARY"; do
		run -0 env LD_PRELOAD="$preload" BYSYSCALL_LOG=info getpid 1000
		has "early answers are true"
		has "getpid: bypassed"
	done
}

@test "calls from an IFUNC resolver are true, before and after we are relocated" {
	for preload in "$LIBRARY:$FIXTURES/resolver.so" "$FIXTURES/resolver.so:$LIBRARY"; do
		run -0 env LD_PRELOAD="$preload" BYSYSCALL_LOG=info getpid 1000
		has "the resolver's answers are true"
		has "getpid: bypassed"
	done
}

@test "a preload that wraps dlsym() does not lead us back to ourselves" {
	for preload in "$FIXTURES/overlay.so":{"$LIBRARY","$BUILD/libbysyscall-io.so"}; do
		run -0 env LD_PRELOAD="$preload" BYSYSCALL_LOG=info timeout 60 "$FIXTURES/ask"
		has "clock: bypassed"
	done
}

@test "a later preload's wrappers are not called before its constructor" {
	for library in "$LIBRARY" "$BUILD/libbysyscall-io.so"; do
		run -0 env LD_PRELOAD="$library:$FIXTURES/unready.so" BYSYSCALL_LOG=info \
			BYSYSCALL_CALLS=pid,cputime "$FIXTURES/ask"
		has "getpid: bypassed"
		has "clock: bypassed"
	done
}

@test "a program's own environ is left alone, and the variables are obeyed" {
	run -0 env LD_PRELOAD="$LIBRARY" BYSYSCALL_LOG=info "$FIXTURES/own_environ"
	has "getpid: bypassed"
}

@test "a filter from another library's constructor comes after the connection" {
	for preload in "$LIBRARY:$FIXTURES/sandboxer.so" "$FIXTURES/sandboxer.so:$LIBRARY"; do
		(($(count_syscalls getpid -E LD_PRELOAD="$preload" getpid 1000) < 100))
	done
}

@test "under an emulator it stands aside, and says so" {
	needs valgrind
	run -0 env LD_PRELOAD="$LIBRARY" BYSYSCALL_LOG=info valgrind -q --tool=none getpid 100
	has "getpid: asked the kernel: the program runs under an emulator"
}

@test "jemalloc stacks in either order" {
	for preload in "$LIBRARY:libjemalloc.so.2" "libjemalloc.so.2:$LIBRARY"; do
		run -0 env LD_PRELOAD="$preload" BYSYSCALL_LOG=info MALLOC_CONF=stats_print:true \
			"$FIXTURES/ask"
		has "Begin jemalloc statistics"
		has "getpid: bypassed"
	done
}

@test "fakeroot still fakes, in either order" {
	# shellcheck disable=SC2016 # expanded inside fakeroot
	for preload in "$LIBRARY"':$LD_PRELOAD' '$LD_PRELOAD:'"$LIBRARY"; do
		run -0 as_user fakeroot-sysv sh -c "LD_PRELOAD=$preload BYSYSCALL_LOG=info $FIXTURES/ask"
		has "uid 0"
		has "getpid: bypassed"
	done
}

@test "libfaketime still fakes, in either order" {
	fake=$(echo /usr/lib*/{,*/}faketime/libfaketime.so.1 | xargs -n 1 | grep -v '[*]' | head -1)
	for preload in "$LIBRARY:$fake" "$fake:$LIBRARY"; do
		run -0 env LD_PRELOAD="$preload" FAKETIME='@2001-02-03 04:05:06 x1000' python3 -c '
import resource, time
usage = [resource.getrusage(0).ru_utime for _ in range(5000)]
print(time.gmtime().tm_year, usage == sorted(usage), usage[-1] < 60)'
		[[ $output == "2001 True True" ]]

		# CPU time that was extrapolated from a stopped clock would stand still too.
		run -0 env LD_PRELOAD="$preload" FAKETIME='2001-02-03 04:05:06' python3 -c '
import resource
def after_some_work():
    sum(range(2000))
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
print(len({after_some_work() for _ in range(1000)}))'
		((output > 900))
	done
}

@test "statistics and --wrap cover CPU time" {
	run -0 env BYSYSCALL_LOG=info "$FIXTURES/ask-wrapped"
	has "clock: bypassed"
}

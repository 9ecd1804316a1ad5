#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# run --raw, --hook and --strict.

load ../support/common

# shellcheck disable=SC2153 # tests/run sets BUILD
COUNT=$BUILD/examples/count.so
FAILING=$BUILD/examples/fail.so

setup_file() { start; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }

@test "static glibc and musl programs are served, stripped too" {
	needs cc musl-gcc
	for build in "cc -static" "cc -static-pie -s" "musl-gcc -static" "musl-gcc -static -s" musl-gcc; do
		$build -O2 "$SOURCE/tests/fixtures/ask.c"
		sum=$(cksum a.out)
		run -0 bysyscall run --raw --stats ./a.out
		has "getpid: bypassed 1000 times"
		[[ $output =~ [1-9][0-9]*\ syscall\ sites\ found:\ [1-9][0-9]*\ patched,\ [0-9]+\ left ]]
		[[ $(cksum a.out) == "$sum" ]]
		run -1 env FAIL=write,writev bysyscall run --hook "$FAILING" sh -c './a.out | grep pid'
	done
}

@test "the failing example fails what it is told to" {
	run -1 env FAIL=' Mknodat=enospc, mkdirat=ENOSPC,' bysyscall run --hook "$FAILING" mkfifo new
	has "No space left"
	run -1 env FAIL=mkdri bysyscall run --hook "$FAILING" mkdir new
	has "unknown syscall"
	[[ ! -e new ]]
}

@test "under --strict the counter agrees with strace" {
	needs_strict
	# Nothing here depends on timing or on where things are mapped.
	set -- sh -c 'ls /usr >/dev/null; /bin/echo done >/dev/null; kill -WINCH $$'
	strace -f -qq -o log "$@"
	sed -nE '1d; s/^[0-9]+ +([a-z0-9_]+)\(.*/\1/p' log | sort | uniq -c | awk '{ print $2, $1 }' >expected
	COUNT_FILE=$PWD/counts bysyscall run --strict --hook "$COUNT" -- "$@"
	awk '{ sum[$2] += $1 } END { for (name in sum) print name, sum[name] }' counts | sort >actual
	grep -q rt_sigreturn expected
	diff <(sort expected) actual
}

@test "--strict is refused where it cannot work, with the reason" {
	! has_strict || skip "it works here"
	run -1 bysyscall run --strict --raw true
	refused "Syscall User Dispatch"
}

@test "--stats says which hook functions are slow, and why" {
	run -0 env COUNT_FILE=/dev/null bysyscall run --stats --hook "$COUNT" true
	has "before exit_group takes the slow path when it calls libc"
	[[ $output != *"every call"* ]]
}

@test "a setuid program runs with its privilege, after one line" {
	cp "$(command -v id)" "$TMPDIR/id" && chmod 4755 "$TMPDIR/id"
	run -0 as_user bysyscall run --raw sh -c "$TMPDIR/id -u"
	[[ ${lines[0]} == *"runs unpatched: it is setuid"* && ${lines[1]} == 0 && ${#lines[@]} == 2 ]]
}

@test "a traced program runs, after one line" {
	for follow in -q -f; do
		run -0 strace $follow -o /dev/null bysyscall run --raw echo hello
		[[ ${lines[0]} == *"traced already"* && ${lines[1]} == hello && ${#lines[@]} == 2 ]]
	done
}

@test "a 32-bit program runs, after one line" {
	[[ -x /usr/lib32/libc.so.6 ]] || skip "there is no 32-bit libc"
	run -0 bysyscall run --raw /usr/lib32/libc.so.6
	[[ ${lines[0]} == *"it is a 32-bit program" && ${lines[1]} == "GNU C Library"* ]]
}

@test "a new pid namespace keeps its first pid for the program" {
	run -0 bysyscall run --raw unshare --pid sh -c 'sh -c "echo \$\$"; true'
	[[ ${lines[-1]} == 1 ]]
}

@test "a malformed file runs unpatched" {
	cp "$(type -P echo)" damaged
	printf '\001' | dd of=damaged bs=1 seek=40 conv=notrunc status=none
	run -0 bysyscall run --raw ./damaged hello
	[[ ${lines[0]} == *"runs unpatched"* && ${lines[1]} == hello ]]
}

@test "mistakes get one line, and the exit status is the program's" {
	run -1 bysyscall run --hook missing.so true
	refused "'missing.so'"
	run -1 bysyscall run --hook "$FIXTURES/nesting.so" true
	refused "bysyscall_hook_init"
	run -2 bysyscall run --strict true
	refused "--raw or --hook"
	run -127 bysyscall run --raw no-such-program
	refused "'no-such-program'"
	run -42 bysyscall run --raw sh -c 'exit 42'
}

@test "while the daemon runs, a second run scans nothing, and stop leaves no segment" {
	cp -r "$BUILD"/bysyscall* "$BUILD"/libbysyscall.so* .
	./bysyscall run --raw true
	rm bysyscall-scan
	run -0 ./bysyscall run --raw --stats true
	[[ $output =~ ^bysyscall:\ [1-9][0-9]+\ syscall\ sites ]]
	run -0 as_user bysyscall run --raw true
	(($(wc -l </proc/sysvipc/shm) > 2))
	bysyscall stop
	run -0 ./bysyscall run --raw true
	start
	has "runs unpatched"
	(($(wc -l </proc/sysvipc/shm) == 1))
}

@test "the site finder agrees with objdump" {
	needs objdump
	libraries=$(ldd "$(command -v bash)" | grep -o '/[^ ]*')
	[[ -n $IN_GUEST ]] && libraries=$(grep ld-linux <<<"$libraries")
	for file in $libraries $(command -v busybox) /lib/ld-musl-*.so.1; do
		[[ -e $file ]] || continue
		objdump -d "$file" | awk '($NF == "syscall" && NF == 4) || $3 == "svc" { sub(":", "", $1); print $1 }' | sort >theirs
		"$BUILD/tests/raw/fixtures/sites" "$file" | sort >ours
		total=$(wc -l <theirs) patched=$(grep -c patched ours || true)
		echo "$file: $total sites, $(wc -l <ours) found, $patched can be patched"
		[[ -z $(cut -d ' ' -f 1 ours | comm -23 - theirs) ]]
		((patched * 100 >= total * 85))
	done
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The broker, and whole programs under a filter or in a container.

load support/common
load support/broker

RELEASED=$BUILD/released

teardown() {
	stop_broker
	bysyscall stop --unmount
}

# Usage: is_bypassed LIBRARY WRAPPER... It makes enough calls to outlast a broker that is late.
is_bypassed() {
	local log=$BATS_TEST_TMPDIR/log

	strace -f -qq -e trace=getpid,bpf -e signal=none -o "$log" \
		"${@:2}" env LD_PRELOAD="$1" getpid 1000000 >/dev/null || return
	(($(wc -l <"$log") < 30000)) && ! grep 'bpf(' "$log"
}

stats() { run -0 "$@" bysyscall run --stats getpid 100000; }

needs_release() {
	[[ -x $RELEASED/bysyscall ]] ||
		skip "the release is built from git history by 'make released', and there is none here"
}

@test "a program under Docker's kind of filter is served, as root or not, in a container or not" {
	start
	start_broker
	is_bypassed "$LIBRARY" "$CONFINE" docker
	is_bypassed "$LIBRARY" "$CONTAIN" "$CONFINE" docker
	is_bypassed "$LIBRARY" "$CONTAIN" setpriv --reuid 65534 "$CONFINE" docker
	is_bypassed "$BUILD/libbysyscall-io.so" "$CONTAIN" "$CONFINE" docker
}

@test "a container needs only the two folders, read-only, and no filter" {
	start
	start_broker
	run -0 "$CONTAIN" find /run/bysyscall-broker /sys/fs/bpf ! -type d
	[[ $(sort <<<"$output") == "$BROKER_DIR/bpf/public/inquiry-v1"$'\n'"$BROKER_DIR/socket/broker-v1" ]]
	run ! "$CONTAIN" rm "$BROKER_DIR/bpf/public/inquiry-v1" "$BROKER_DIR/socket/broker-v1"
	[[ ${lines[0]} == *Read-only* && ${lines[1]} == *Read-only* ]]
	stats "$CONTAIN"
	has "getpid: bypassed"
}

@test "--stats says what keeps a confined program from being served" {
	start
	stats "$CONFINE" docker
	has "no broker listens"
	start_broker
	stats "$CONFINE" madvise
	has "a call that it takes to get the table"
	kill -STOP "$broker"
	stats "$CONFINE" docker
	kill -CONT "$broker"
	has "did not answer in time"
	start --containers 1
	stats "$CONTAIN" "$CONFINE" docker
	has "getpid: bypassed"
}

@test "status counts the containers that are served" {
	start --containers 3
	start_broker
	mkfifo "$BATS_TEST_TMPDIR/input"
	"$CONTAIN" "$CONFINE" docker bysyscall run "$FIXTURES/client" <"$BATS_TEST_TMPDIR/input" 3>&- &
	exec {writer}>"$BATS_TEST_TMPDIR/input"
	counts() { [[ $(status_of '.containers | "\(.used) \(.total)"') == "$1" ]]; }
	eventually counts "1 3"
	[[ $(status_of .slots.used) == 0 ]]
	exec {writer}>&-
	wait $!
	counts "0 3"
}

@test "the broker has no capability, and can gain none" {
	start
	start_broker
	eventually grep -q '^NoNewPrivs:\s*1' "/proc/$broker/status"
	run -0 grep -E '^(Uid|Gid|Groups|Cap(Prm|Eff|Amb)):' "/proc/$broker/status"
	[[ $(tr -d '[:space:]' <<<"$output") =~ ^Uid:(65534){4}Gid:(65534){4}Groups:(Cap...:0+){3}$ ]]
	run ! as_user ls "/proc/$broker/fd"
}

@test "one broker is enough, and --check finds it" {
	run -1 bysyscall broker --check
	refused "no broker is listening"
	start_broker
	bysyscall broker --check
	run -1 bysyscall broker
	refused "already listening"
	bysyscall broker --check
}

@test "a broker may start before the daemon" {
	start_broker
	start
	is_bypassed "$LIBRARY" "$CONFINE" docker
}

@test "a broker is started by its socket, and leaves when it is idle" {
	needs systemd-socket-activate
	start
	systemd-socket-activate --seqpacket -l "$BROKER_DIR/socket/broker-v1" \
		"$BUILD/bysyscall" broker --idle 1 3>&- &
	broker=$!
	eventually test -S "$BROKER_DIR/socket/broker-v1"
	is_bypassed "$LIBRARY" "$CONFINE" docker
	wait "$broker"
	broker=
	[[ -S $BROKER_DIR/socket/broker-v1 ]]
}

@test "the two folders outlive stop, but not stop --unmount" {
	folders() { stat -c %d:%i "$BROKER_DIR"/{bpf/public,socket}; }
	start
	before=$(folders)
	bysyscall stop
	[[ -z $(find "$BROKER_DIR"/bpf/{public,private} ! -type d) ]]
	start --slots 16
	[[ $(folders) == "$before" ]]
	bysyscall stop --unmount
	[[ ! -e $BROKER_DIR ]]
}

@test "stop keeps a table only while a confined client maps it" {
	tables() { find "$BROKER_DIR/bpf" -type f -name 'table*' | wc -l; }
	start
	start_broker
	is_bypassed "$LIBRARY" "$CONFINE" docker
	mkfifo "$BATS_TEST_TMPDIR/input"
	"$CONTAIN" "$CONFINE" docker bysyscall run "$FIXTURES/client" <"$BATS_TEST_TMPDIR/input" 3>&- &
	exec {writer}>"$BATS_TEST_TMPDIR/input"
	is_mapped() { grep -qs bpf-map "/proc/$(pgrep -nx client)/maps"; }
	eventually is_mapped
	bysyscall stop
	[[ $(tables) == 1 ]]
	start
	exec {writer}>&-
	wait $!
	bysyscall stop
	[[ -z $(find "$BROKER_DIR"/bpf/{public,private} ! -type d) ]]
}

@test "--raw works under a filter that permits it" {
	[[ -x $BUILD/bysyscall-runtime ]] || skip "this architecture has no --raw"
	start
	start_broker
	for rules in bpf docker; do
		run -0 "$CONFINE" $rules bysyscall run --raw --stats getpid 100000
		has "getpid: bypassed"
	done
}

@test "--raw says so, and runs the program, under a filter that kills what it needs" {
	[[ -x $BUILD/bysyscall-runtime ]] || skip "this architecture has no --raw"
	start
	for call in ptrace process_vm_writev shmget; do
		run -0 "$CONFINE" $call bysyscall run --raw echo ran
		has "runs unpatched: a seccomp filter"
		[[ ${lines[-1]} == ran ]]
	done
}

@test "a syscall that has no row in needs.h does not build" {
	needs cc
	[[ -e $SOURCE/common/needs.h ]] || skip "the sources are not here"
	compile() {
		cc -O2 -D_GNU_SOURCE -DIN_LIBRARY -I"$SOURCE"/{bpf,common} -include sys.h -xc -c - \
			-o /dev/null <<<"long f(long x) { return $1; }"
	}
	compile 'sys(SYS_madvise, x, x, MADV_WIPEONFORK)'
	compile 'sys(SYS_socket, AF_UNIX, BROKER_SOCKET_TYPE)'
	for call in 'SYS_sync' 'SYS_socket, AF_INET, BROKER_SOCKET_TYPE' 'SYS_socket, AF_UNIX, x' x; do
		run ! compile "sys($call)"
		has "add this syscall to common/needs.h"
	done
}

@test "the released library stands aside under a filter, whatever today's daemon offers" {
	needs_release
	start
	start_broker
	for wrapper in env "$CONTAIN"; do
		run -0 "$wrapper" "$CONFINE" bpf env LD_PRELOAD="$RELEASED/libbysyscall.so" \
			BYSYSCALL_LOG=info "$BUILD/tests/released/answers"
		has "getpid: asked the kernel"
	done
}

@test "today's library stands aside under a filter, if the daemon is the released one" {
	needs_release
	start
	start_broker
	"$RELEASED/bysyscall" start --hooks "$HOOKS"
	for wrapper in env "$CONTAIN"; do
		run -0 "$wrapper" "$CONFINE" bpf env LD_PRELOAD="$LIBRARY" BYSYSCALL_LOG=info \
			"$BUILD/tests/released/answers"
		has "getpid: asked the kernel"
	done
}

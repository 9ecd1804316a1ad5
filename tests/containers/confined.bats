#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The broker, and whole programs under a filter or in a container.

load ../support/common
load ../support/broker

teardown() {
	stop_broker
	bysyscall stop --unmount
}

# Usage: is_bypassed LIBRARY WRAPPER... Enrolment may be refused for a moment. On a busy machine the
# broker may be late, and then only a new process asks again.
is_bypassed() {
	local log=$BATS_TEST_TMPDIR/log

	for _ in 1 2 3; do
		strace -f -qq -e trace=getpid,bpf,ppoll -e signal=none -o "$log" \
			"${@:2}" env LD_PRELOAD="$1" getpid 20000 >/dev/null || return
		grep -q Timeout "$log" || break
	done
	(($(wc -l <"$log") < 2000)) && ! grep 'bpf(' "$log"
}

stats() {
	for _ in 1 2 3; do
		run -0 "$@" bysyscall run --stats getpid 100000
		has "in time" || break
	done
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
	[[ $(sort <<<"$output") == "$BROKER_DIR/bpf/public/query-v2"$'\n'"$BROKER_DIR/socket/broker-v2" ]]
	run ! "$CONTAIN" rm "$BROKER_DIR/bpf/public/query-v2" "$BROKER_DIR/socket/broker-v2"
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
	has "a call that it takes to be served"
	kill -STOP "$broker"
	stats "$CONFINE" docker
	kill -CONT "$broker"
	has "did not answer in time"
	start --containers 1
	stats "$CONTAIN" "$CONFINE" docker
	has "getpid: bypassed"
}

@test "a stopped broker costs a script of 100 commands one long wait" {
	log=$BATS_TEST_TMPDIR/log
	start
	start_broker
	kill -STOP "$broker"
	# shellcheck disable=SC2016 # for the inner shell
	strace -f -qq -e trace=ppoll -e signal=none -o "$log" "$CONFINE" docker \
		sh -c 'for i in $(seq 100); do LD_PRELOAD=$0 /bin/true || exit; done' "$LIBRARY"
	# The time limit of each wait, in milliseconds.
	mapfile -t waits < <(sed -nE 's/.*\], 1, \{tv_sec=([0-9]+), tv_nsec=([0-9]+)\}.*/\1 \2/p' "$log" |
		awk '{ print $1 * 1000 + $2 / 1000000 }')
	((${#waits[@]} == 100))
	total=${waits[0]}
	for wait in "${waits[@]:1}"; do
		((wait <= 5))
		total=$((total + wait))
	done
	((total < 1000))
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

@test "the broker's helper has no socket, and ends with the broker" {
	start
	start_broker
	helper=$(pgrep -P "$broker")
	has_no_socket() { [[ -z $(find "/proc/$helper/fd" -lname 'socket:*' ! -name '[012]') ]]; }
	eventually has_no_socket
	stop_broker
	has_ended() { ! grep -qs '^State:\s*[^Z[:space:]]' "/proc/$helper/status"; }
	eventually has_ended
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
	systemd-socket-activate --seqpacket -l "$BROKER_DIR/socket/broker-v2" \
		"$BUILD/bysyscall" broker --idle $((IN_GUEST ? 20 : 1)) 3>&- &
	broker=$!
	eventually test -S "$BROKER_DIR/socket/broker-v2"
	# A guest takes longer to start a program than a client waits.
	((!IN_GUEST)) || { bysyscall broker --check && eventually has_left_root "$broker"; }
	is_bypassed "$LIBRARY" "$CONFINE" docker
	wait "$broker"
	broker=
	[[ -S $BROKER_DIR/socket/broker-v2 ]]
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

@test "stop keeps a table only while a client maps it" {
	tables() { find "$BROKER_DIR/bpf" -type f -name 'table[0-9]*' | wc -l; }
	start
	start_broker
	is_bypassed "$LIBRARY" "$CONFINE" docker
	mkfifo "$BATS_TEST_TMPDIR/input"
	"$CONTAIN" "$CONFINE" docker bysyscall run "$FIXTURES/client" <"$BATS_TEST_TMPDIR/input" 3>&- &
	exec {writer}>"$BATS_TEST_TMPDIR/input"
	is_mapped() { grep -qs bpf-map "/proc/$(pgrep -nx --ns $$ --nslist net client)/maps"; }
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

@test "a syscall that has no row in required_syscalls.h does not build" {
	needs cc
	[[ -e $SOURCE/common/required_syscalls.h ]] || skip "the sources are not here"
	compile() {
		cc -O2 -D_GNU_SOURCE -DIN_LIBRARY -I"$SOURCE"/{bpf,common} -include sys.h -xc -c - \
			-o /dev/null <<<"long f(long x) { return $1; }"
	}
	compile 'sys(SYS_madvise, x, x, MADV_WIPEONFORK)'
	compile 'sys(SYS_socket, AF_UNIX, BROKER_SOCKET_TYPE)'
	for call in 'SYS_sync' 'SYS_socket, AF_INET, BROKER_SOCKET_TYPE' 'SYS_socket, AF_UNIX, x' x; do
		run ! compile "sys($call)"
		has "add this syscall to common/required_syscalls.h"
	done
}

serves_a_container() { bysyscall status | grep '^containers: 1 served'; }

# The broker's helper adds spare tables while the command does. Here it seems to get there first:
# the pin is missing when the command looks, and there when the command makes it.
@test "a reload succeeds when a spare table appears under its hands" {
	local holder

	start
	start_broker
	mkfifo "$BATS_TEST_TMPDIR/input"
	"$CONTAIN" env LD_PRELOAD="$LIBRARY" "$FIXTURES/client" <"$BATS_TEST_TMPDIR/input" 3>&- &
	holder=$!
	exec 8>"$BATS_TEST_TMPDIR/input"
	eventually serves_a_container
	strace -qq -o "$BATS_TEST_TMPDIR/log" -P "$BROKER_DIR"/bpf/private/tables/table1-v* \
		-e 'inject=?access,faccessat:error=ENOENT' bysyscall start --hooks "$HOOKS" --slots 64
	grep INJECTED "$BATS_TEST_TMPDIR/log"
	exec 8>&-
	wait "$holder"
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# start, stop and status.

load ../support/common

nothing_is_left() {
	[[ ! -e /run/bysyscall && ! -e /run/bysyscall.lock && ! -e /sys/fs/bpf/bysyscall ]]
}

is_served() { bysyscall run --stats getpid 5000 2>&1 | grep -q 'getpid: bypassed'; }

@test "status exits 3 while stopped, and stop is idempotent" {
	bysyscall stop
	run -0 bysyscall stop
	run -3 bysyscall status
	has "not running"
	[[ $(status_of .running) == false ]]
	nothing_is_left
}

@test "start pins, exits, and is idempotent" {
	start
	[[ -e /sys/fs/bpf/bysyscall/on_exit ]]
	run -1 pgrep -x --ns $$ --nslist mnt bysyscall
	pin=$(stat -c %i /run/bysyscall/table-v*)
	run -0 start
	has "already running"
	[[ $(stat -c %i /run/bysyscall/table-v*) == "$pin" ]]
	is_served
}

@test "status shows the hooks, the calls, the slots and the processes" {
	start
	cp "$(command -v bash)" "$TMPDIR/"$'a"b\e[1m\xff'
	bysyscall run "$TMPDIR/"$'a"b\e[1m\xff' -c 'bysyscall status --json; true' >"$TMPDIR/json"
	jq -e '.running and .slots.used >= 1 and .slots.used + .slots.free == .slots.total and
		any(.processes[]; .name == "a\"b?[1m?" and .threads == 1) and
		any(.calls[]; . == "getresgid") and any(.hooks[]; test("sched_process_exit"))' \
		"$TMPDIR/json"
	run -0 bysyscall status
	has "getpid gettid getppid"
	has "slots:     0 used"
}

@test "status fails while no program can connect, and its advice helps" {
	start
	rm /run/bysyscall-broker/bpf/public/query-v*
	run -1 bysyscall status
	has "no new program can connect"
	has "sudo bysyscall start"
	start
	run -0 bysyscall status
	is_served
}

@test "only creds on tracepoints taxes syscalls, and start says so" {
	run -0 bysyscall --hooks tracepoint
	has "taxes every syscall"
	run -0 bysyscall --hooks tracepoint --calls pid
	[[ ${#lines[@]} == 1 && $(status_of '.hooks | join(" ")') != *sys_e* ]]
}

@test "options work as people type them" {
	start --calls ' PID, creds,' --slots ' 16 ' --group ' root '
	[[ $(status_of '[.call_groups[], .slots.total, .group] | join(" ")') == "pid creds 16 root" ]]
	run -0 bysyscall START --hooks " ${HOOKS^^}" --calls pid, Creds --slots 16 --group root
	has "already running"
}

@test "mistakes get one line that names them, and change nothing" {
	bysyscall stop
	while IFS='|' read -r arguments cause; do
		# shellcheck disable=SC2086 # several words
		run -2 bysyscall $arguments
		refused "$cause"
	done <<-'END'
		--frobnicate|'--frobnicate'
		begin|'begin'
		--calls pid,uid|'uid'
		--calls ,|at least one
		--calls|needs a value
		--group no-such-group|groupadd
		--hooks kprobe|'kprobe'
		--slots 0|from 1 to
		--slots 99999999999999999999|from 1 to
		stop now|'now'
		status --yaml|'--yaml'
		run|needs a command
	END
	nothing_is_left
}

@test "help and version need no privilege" {
	run -0 as_user bysyscall --help
	has "--calls"
	run -0 as_user bysyscall --version
	[[ $output == "bysyscall $VERSION" ]]
}

@test "an ordinary user is told to use sudo" {
	run -1 as_user bysyscall
	refused "sudo bysyscall"
	nothing_is_left
}

@test "denied BPF is named" {
	run -1 setpriv --bounding-set -bpf,-sys_admin,-perfmon bysyscall
	refused "CAP_BPF"
	nothing_is_left
}

@test "missing BTF is named" {
	run -1 unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && bysyscall'
	refused "CONFIG_DEBUG_INFO_BTF"
	nothing_is_left
}

@test "bpffs is mounted where it is missing" {
	mount -t tmpfs none /sys/fs/bpf
	start
	[[ $(stat -f -c %T /sys/fs/bpf) == bpf* ]]
	is_served
	bysyscall stop
	umount /sys/fs/bpf
	umount /sys/fs/bpf
}

@test "starts and stops at once leave a whole daemon or none" {
	pids=()
	for _ in 1 2; do
		start --calls pid &
		pids+=($!)
		bysyscall stop &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	if bysyscall status; then is_served; else nothing_is_left; fi
}

@test "a start or stop killed at any step leaves true answers, and can be repeated" {
	start --slots 64
	strace -o "$BATS_TEST_TMPDIR/start" bysyscall start --calls pid --slots 64
	strace -o "$BATS_TEST_TMPDIR/stop" bysyscall stop
	for victim in mkdir{,at}:{1,2,3} mount:1 {chown,fchownat}:{1,2} rename{,at}:{1,2} \
		unlink{,at}:{1,2,5,12,20} umount2:1; do
		for command in "start --calls pid --slots 64" stop; do
			(($(grep -c "^${victim%:*}(" "$BATS_TEST_TMPDIR/${command%% *}") >= ${victim#*:})) || continue
			start --slots 64
			# shellcheck disable=SC2086 # several words
			strace -qq -o /dev/null -e "inject=?${victim%:*}:signal=KILL:when=${victim#*:}" \
				bysyscall $command || killed=$((${killed-0} + 1))
			# shellcheck disable=SC2016 # Perl's
			bysyscall run perl -e '$> == 0 or die; $> = 7; $> == 7 or die'
		done
	done
	((killed > 10))
	start
	is_served
	bysyscall stop
	nothing_is_left
}

@test "stop, start and status tell the truth when the pins have been mounted over" {
	layers=$(grep -c ' /sys/fs/bpf ' /proc/mounts)
	for cover in bpf tmpfs; do
		for command in stop "start --slots 64"; do
			start
			hook=$(bpftool -j link show pinned /sys/fs/bpf/bysyscall/on_exit | jq -e .id)
			mount -t $cover none /sys/fs/bpf
			[[ $(status_of .running) == true ]]
			run -1 setpriv --bounding-set -sys_admin bysyscall stop
			refused "another mount covers the pins"
			is_served
			# shellcheck disable=SC2086 # several words
			bysyscall $command
			run ! bpftool link show id "$hook"
			bysyscall stop
			while (($(grep -c ' /sys/fs/bpf ' /proc/mounts) > layers)); do umount /sys/fs/bpf; done
			nothing_is_left
		done
	done
}

@test "a kernel that refuses users all of bpf() serves only root, and says so" {
	# Each process's first call fails. In the command that is harmless, and its probe makes one.
	run -0 strace -f -o /dev/null -e inject=bpf:error=EPERM:when=1 bysyscall start --hooks "$HOOKS"
	has "serving root only: this kernel lets no other user open the table; upgrade to Linux 5.19"
	run -0 start
	[[ $output == *restarted* && $output != *"root only"* ]]
}

@test "stop unloads the programs from the kernel" {
	start
	id=$(bpftool -j prog show pinned /sys/fs/bpf/bysyscall/retire | jq .id)
	bysyscall stop
	timeout 20 sh -c "while bpftool prog show id $id; do sleep 0.1; done"
}

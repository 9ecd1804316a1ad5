#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What needs a machine of its own: sysctls, system files and a known kernel.

load ../support/common
load ../support/broker

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }

has_cap_capable() { grep -qa btf_trace_cap_capable /sys/kernel/btf/vmlinux; }

@test "the expected back end is in use, and fentry taxes no syscall" {
	start
	[[ $(status_of .backend) == "$EXPECTED_HOOKS" ]]
	if [[ $EXPECTED_HOOKS == fentry ]]; then
		[[ $(status_of '.hooks | join(" ")') != *sys_e* && $(status_of .taxes_syscalls) == false ]]
	elif [[ $HOOKS == auto ]]; then
		run -1 bysyscall --hooks fentry
		refused "use --hooks auto"
		[[ $(status_of .running) == true ]]
	fi
}

# Before 6.14 there is no cap_capable. Debian's later kernels check no capability in unshare.
@test "the light hooks cannot serve creds, so the daemon hooks every syscall and says so" {
	bysyscall stop
	BYSYSCALL_DEBUG=1 run -0 bysyscall --hooks light
	if has_cap_capable; then
		has "the self-test could not see unshare"
	else
		has "'cap_capable'"
	fi
	has "creds uses a syscall tracepoint"
	[[ $(status_of '"\(.light_hooks) \(.taxes_syscalls)"') == "false true" ]]
	[[ $(status_of '.call_groups | join(" ")') == "pid creds cputime" ]]
	[[ $(status_of '.hooks | join(" ")') == *sys_exit* ]]
}

# It adds a capability check to unshare, but only until someone sets it back.
@test "Debian's ban on users' namespaces does not get the light hooks through the self-test" {
	has_cap_capable || skip "the kernel has no cap_capable"
	bysyscall stop
	sysctl -q kernel.unprivileged_userns_clone=0
	BYSYSCALL_DEBUG=1 run bysyscall --hooks light
	sysctl -q kernel.unprivileged_userns_clone=1
	has "the self-test could not see an unprivileged unshare"
	[[ $(status_of .light_hooks) == false ]]
}

@test "without creds, the light hooks pass their self-test and tax no syscall" {
	run -0 bysyscall --hooks light --calls pid,cputime
	[[ ${#lines[@]} == 1 && $(status_of '"\(.light_hooks) \(.taxes_syscalls)"') == "true false" ]]
	attached=$(status_of '.hooks | join(" ")')
	[[ $attached == *percpu_alloc_percpu* && $attached != *sys_e* && $attached != *cap_capable* ]]
	run -0 as_user bysyscall run --stats getpid 100
	has "getpid: bypassed"
}

@test "lockdown is as the command line asked" {
	grep -q lockdown=integrity /proc/cmdline || skip "this guest has no lockdown"
	grep -q '\[integrity\]' /sys/kernel/security/lockdown
}

@test "where users may load BPF, they cannot reach the table" {
	sysctl -q kernel.unprivileged_bpf_disabled=0
	run -0 start
	has "serving root only"
	for pin in /run/bysyscall/*-v*; do
		run ! as_user bpftool map show pinned "$pin"
		has "Permission denied"
	done
	run ! as_user ls /run/bysyscall/private
	run ! as_user ls /sys/fs/bpf/bysyscall
	run ! as_user bpftool map show id "$(bpftool -j map show pinned /run/bysyscall/table-v* | jq .id)"
	run -0 as_user bysyscall run --stats getpid 100
	has "may not open"
	run -0 bysyscall run --stats getpid 100
	has "getpid: bypassed"

	sysctl -q kernel.unprivileged_bpf_disabled=2
	start
	run -0 as_user bysyscall run --stats getpid 100
	has "getpid: bypassed"
}

@test "where users may load BPF, the broker serves only root" {
	confined() { "$@" "$FIXTURES/confine" docker bysyscall run --stats getpid 100000; }
	sysctl -q kernel.unprivileged_bpf_disabled=0
	start
	sysctl -q kernel.unprivileged_bpf_disabled=2
	start_broker
	run ! as_user ls /run/bysyscall-broker/bpf/private/tables
	run -0 confined as_user
	has "may not open"
	run -0 confined
	has "getpid: bypassed"
	stop_broker
}

@test "/etc/ld.so.preload reaches every program, setuid ones too" {
	start
	install -m 4755 "$FIXTURES/ask" /usr/bin/ask-setuid
	install -m 4755 "$(command -v id)" /usr/bin/id-setuid
	switch=(setpriv --reuid 65534)
	(($(count_syscalls getpid "${switch[@]}" env LD_PRELOAD="$LIBRARY" ask-setuid) >= 1000))

	echo "$LIBRARY" >/etc/ld.so.preload
	calls=$(count_syscalls getpid "${switch[@]}" ask-setuid)
	run "${switch[@]}" env BYSYSCALL_LOG=info id-setuid
	rm /etc/ld.so.preload
	((calls < 100)) # of 1,000
	[[ $output == "uid=65534(nobody) gid=0(root) euid=0(root) groups=0(root)" ]]
}

@test "65,536 threads hold slots at once" {
	start --slots 66560
	sysctl -q kernel.pid_max=200000 kernel.threads-max=200000
	ulimit -u unlimited
	bysyscall run "$FIXTURES/crowd" 65536 'bysyscall status --json' >"$TMPDIR/json"
	jq -e '.slots.used > 65500 and .slots.free > 0' "$TMPDIR/json"
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Which hooks and groups a start chooses without fentry, and what it says about their cost.

load ../support/common

ALL="pid creds cputime files"
CHEAP="pid creds cputime"

teardown() { bysyscall stop; }

# Only a kernel that lacks the tracepoint, or checks no capability in unshare, is excused.
needs_light_hooks() {
	grep -qa btf_trace_cap_capable /sys/kernel/btf/vmlinux || skip "the kernel has no cap_capable"
	if BYSYSCALL_DEBUG=1 bysyscall --hooks light 2>&1 | grep 'could not see.*unshare'; then
		skip "the light hooks cannot see unshare on this kernel"
	fi
}

call_groups() { status_of '.call_groups | join(" ")'; }
options() { status_of '"\(.slots.total) \(.group) \(.backend)"'; }
daemons_id() { bpftool -j prog show pinned /sys/fs/bpf/bysyscall/retire | jq -e .id; }
serves_uid() { bysyscall run --stats id 2>&1 | grep -q 'getuid: bypassed'; }

# Asks the kernel, and not our own description, where each pinned link is attached.
taxes_syscalls() {
	for pin in /sys/fs/bpf/bysyscall/{on,before,after}_*; do
		[[ ! -e $pin ]] || bpftool -j link show pinned "$pin"
	done >"$BATS_TEST_TMPDIR/links"
	grep -q sched_process_exit "$BATS_TEST_TMPDIR/links" && {
		grep -qE '"sys_(enter|exit)"' "$BATS_TEST_TMPDIR/links" && echo yes || echo no
	}
}

# Usage: read_often [PREFIX]...
read_often() {
	"$@" bysyscall run --stats --io read "$FIXTURES/reader" "$LIBRARY"
}

@test "a plain start serves getuid, and hooks no syscall" {
	needs_light_hooks
	bysyscall stop
	run -0 bysyscall
	[[ ${#lines[@]} == 1 && $(taxes_syscalls) == no && $(status_of .taxes_syscalls) == false ]]
	serves_uid
	[[ $(status_of .backend) == fentry || $(status_of .light_hooks) == true ]]
}

@test "the light hooks leave files out, and status says what they cost" {
	needs_light_hooks
	[[ $(call_groups) == "$CHEAP" && $(status_of .light_hooks) == true && $(taxes_syscalls) == no ]]
	run -0 bysyscall --hooks ' Light '
	has "already running"
	run -0 bysyscall status
	has $'back end:  light\n'
	[[ $(status_of .backend) == tracepoint ]]
	[[ $(bysyscall --hooks light) == *"with light hooks" ]]
	[[ $(bysyscall --hooks tracepoint) == *"with tracepoint hooks"* ]]
	run -0 bysyscall status
	has "back end:  tracepoint, which taxes every syscall"
	bysyscall --hooks light
	run -0 bysyscall status
	has "cost:      most syscalls run no hook"
	[[ $output =~ cap_capable\ +each\ check\ of\ a\ capability ]]
}

@test "status names the event of every hook" {
	for way in "$HOOKS" light tracepoint; do
		bysyscall --hooks "$way"
		bysyscall status --json | jq -e '(.hook_events | keys) == (.hooks | sort) and
			all(.hook_events[]; test("^(each|every) "))'
	done
	run -0 bysyscall status
	has "cost:      every syscall is slower"
}

@test "--hooks tracepoint serves every group from the syscall hook" {
	run -0 bysyscall --hooks tracepoint
	has "taxes every syscall"
	[[ $(call_groups) == "$ALL" && $(status_of .light_hooks) == false && $(taxes_syscalls) == yes ]]
}

@test "naming files brings the syscall hook, and a plain start takes it away" {
	needs_light_hooks
	run -0 bysyscall --hooks light --calls "$ALL"
	has "--calls -files"
	[[ $(call_groups) == "$ALL" && $(taxes_syscalls) == yes ]]
	run -0 bysyscall --hooks light
	has restarted
	[[ $(call_groups) == "$CHEAP" && $(taxes_syscalls) == no ]]
}

@test "a start that cannot prove a change falls back to the syscall hook, and says so" {
	needs_light_hooks
	# A call that is denied proves nothing. One that only seems to succeed is one that no hook saw.
	for fault in unshare:error=EPERM {unshare,setns,setuid,setregid}:retval=0; do
		bysyscall stop
		run -0 strace -f -qq -o /dev/null -e "trace=${fault%%:*}" -e "inject=$fault" \
			bysyscall --hooks light
		has "the light hooks cannot follow credentials"
		[[ $(call_groups) == "$CHEAP" && $(status_of .light_hooks) == false && $(taxes_syscalls) == yes ]]
	done
	serves_uid
}

@test "a start that cannot prove that it sees filters fails" {
	run -1 strace -f -qq -o /dev/null -e trace=seccomp -e inject=seccomp:retval=0 \
		bysyscall --hooks light
	[[ $(status_of .running) == false ]]
}

@test "without creds, the self-test needs no namespace" {
	needs_light_hooks
	strace -f -qq -o /dev/null -e trace=unshare -e inject=unshare:error=EPERM \
		bysyscall --hooks light --calls pid,cputime
	[[ $(status_of .light_hooks) == true && $(taxes_syscalls) == no ]]
}

@test "the self-test leaves no slot taken" {
	needs_light_hooks
	bysyscall --hooks light --slots 1
	[[ $(status_of '"\(.light_hooks) \(.slots.used)"') == "true 0" ]]
}

@test "--calls with + or - changes the groups, and keeps the other options" {
	bysyscall --hooks light --slots 16 --group root
	run -0 bysyscall --calls +files
	has "taxes every syscall"
	[[ $(call_groups) == "$ALL" && $(options) == "16 root tracepoint" ]]
	run -0 bysyscall --calls ' +Files '
	has "already running"
	bysyscall --calls -files
	[[ $(call_groups) == "$CHEAP" && $(options) == "16 root tracepoint" ]]
	bysyscall --calls -creds, cputime --calls=+files
	[[ $(call_groups) == "pid files" && $(options) == "16 root tracepoint" ]]
}

@test "--calls -files takes the syscall hook away" {
	needs_light_hooks
	bysyscall --calls +files
	run -0 bysyscall --calls -files
	[[ ${#lines[@]} == 1 && $(taxes_syscalls) == no ]]
}

@test "--calls with + or - starts a stopped daemon" {
	bysyscall --calls -files
	[[ $(call_groups) == "$CHEAP" ]]
	bysyscall stop
	bysyscall --calls +files
	[[ $(call_groups) == "$ALL" ]]
}

@test "--calls with + or - and no daemon changes only that group of a plain start's" {
	bysyscall start
	usual=$(call_groups) tax=$(taxes_syscalls)
	bysyscall stop
	bysyscall --calls -cputime
	[[ $(call_groups) == "${usual/ cputime/}" && $(taxes_syscalls) == "$tax" ]]
	bysyscall stop
	bysyscall --calls +pid
	[[ $(call_groups) == "$usual" && $(taxes_syscalls) == "$tax" ]]
	grep -qa btf_trace_cap_capable /sys/kernel/btf/vmlinux || return 0
	bysyscall stop
	bysyscall --calls +paths
	[[ $(call_groups) == "$usual paths" && $(taxes_syscalls) == "$tax" ]]
}

@test "mistakes with + and - are named, and change nothing" {
	start --calls pid
	program=$(daemons_id)
	while IFS='|' read -r arguments cause; do
		# shellcheck disable=SC2086 # several words
		run -2 bysyscall $arguments
		refused "$cause"
	done <<-'END'
		--calls +fiels|'fiels'
		--calls +|at least one
		--calls -pid|bysyscall stop
		--calls +files --slots 8|give it alone
		--calls pid --calls +files|give it alone
		--hooks lite|light
	END
	[[ $(daemons_id) == "$program" ]]
}

@test "run --io read adds files for root, and says how to undo that" {
	bysyscall --hooks light --slots 16 --group root
	run -0 read_often
	has "added the files group"
	has "'sudo bysyscall --calls -files'"
	has "pread: bypassed"
	[[ $(call_groups) == "$ALL" && $(options) == "16 root tracepoint" ]]
	run -0 read_often
	[[ $output == *"pread: bypassed"* && $output != *added* ]]
}

@test "run --io read gives others the command, and reads through the kernel" {
	bysyscall --hooks light
	run -0 read_often as_user
	has "'sudo bysyscall --calls +files'"
	[[ $output != *"pread: bypassed"* && $(call_groups) == "$CHEAP" ]]
	bysyscall --calls +files
	run -0 read_often as_user
	[[ $output == *"pread: bypassed"* && $output != *sudo* ]]
}

@test "run leaves the daemon alone if files was left out, or is not needed" {
	bysyscall --hooks light
	run -0 bysyscall run --io batch true
	[[ -z $output && $(call_groups) == "$CHEAP" ]]
	bysyscall --hooks light --calls pid,creds
	run -0 read_often
	[[ $output != *"pread: bypassed"* && $(call_groups) == "pid creds" ]]
	bysyscall stop
	run -0 read_often
	[[ $(status_of .running) == false ]]
}

@test "naming the default groups also keeps run from adding files" {
	bysyscall --hooks light
	bysyscall --hooks light --calls "$CHEAP"
	run -0 read_often
	[[ $output != *"pread: bypassed"* && $(call_groups) == "$CHEAP" ]]
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The life of the deb and then of the rpm, under systemd. Each test builds on the one before.

load ../support/common

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }

our_files() { find / -xdev -name '*bysyscall*' ! -path '/src/*' ! -path '/tmp/*'; }

ordinary_user_is_served() {
	[[ $(stat -c %a /sys/fs/bpf) == *700 ]]
	run -0 as_user env LD_PRELOAD=/usr/lib64/libbysyscall.so BYSYSCALL_LOG=info \
		/usr/libexec/bysyscall/getpid 1000
	has "getpid: bypassed"
}

client_is_served() { [[ $(status_of '.processes[].name') == *client* ]]; }

# The client lives for as long as the command does.
under_a_client() {
	set -o pipefail
	{
		eventually client_is_served
		"$@" >&2
		sleep 1
	} | LD_PRELOAD=/usr/lib64/libbysyscall.so /src/client
}

container_folders() {
	stat -c %d:%i /usr/lib/bysyscall/lib /run/bysyscall-broker/{bpf/public,socket,socket/*}
}

upgrade_keeps_the_mount() {
	mount_id=$(findmnt -no ID /run/bysyscall)
	folders=$(container_folders)
	under_a_client "$@"
	[[ $(status_of .version) == "$VERSION.1" && $(findmnt -no ID /run/bysyscall) == "$mount_id" ]]
	[[ $(container_folders) == "$folders" ]]
	ordinary_user_is_served
}

nothing_is_left() {
	run -0 our_files
	[[ -z $output && ! -e /run/bysyscall && ! -e /sys/fs/bpf/bysyscall ]]
	[[ ! -e /run/bysyscall-broker ]]
	run ! systemctl is-active bysyscall bysyscall-{broker.socket,broker,folders}
}

@test "deb: installing starts the unit, and serves an ordinary user" {
	dpkg -i /src/dist/*.deb
	systemctl is-active bysyscall
	systemctl is-enabled bysyscall
	systemctl is-enabled bysyscall-broker.socket
	bysyscall broker --check
	ordinary_user_is_served
}

@test "deb: the manual, the header and completion are there" {
	man -w 8 bysyscall
	man -w 7 libbysyscall
	ls /usr/include/bysyscall/bysyscall.h /usr/lib/*/pkgconfig/bysyscall.pc
	# shellcheck disable=SC2016 # the inner shell's
	run -0 bash -c '. /usr/share/bash-completion/completions/bysyscall
		COMP_WORDS=(bysyscall --calls pid,cre) COMP_CWORD=2
		_bysyscall bysyscall pid,cre --calls; echo "${COMPREPLY[*]}"'
	[[ $output == pid,creds ]]
}

@test "deb: a service gets the preload from the documented drop-in" {
	units=/run/systemd/system
	mkdir $units/demo.service.d
	printf '%s\n' '[Service]' Type=oneshot User=nobody PrivateTmp=yes ProtectSystem=strict \
		Environment=BYSYSCALL_LOG=info StandardError=file:/run/demo.log \
		'ExecStart=/usr/libexec/bysyscall/getpid 1000' >$units/demo.service
	sed -n '/^\[Unit\]/,/^```/p' "$SOURCE/docs/guide.md" | sed '/^```/Q' \
		>$units/demo.service.d/bysyscall.conf
	systemctl stop bysyscall
	systemctl daemon-reload
	systemctl start demo
	rm -r $units/demo.service*
	grep 'getpid: bypassed' /run/demo.log
}

@test "deb: options work as editors save them, and a mistake keeps the daemon running" {
	while IFS= read -r text; do
		printf '%b' "$text" >/etc/default/bysyscall
		slots=${text//[^0-9]/}
		systemctl reload bysyscall
		[[ $(status_of '[.call_groups[], .slots.total] | join(" ")') == "pid creds $slots" ]]
	done <<-'END'
		BYSYSCALL_OPTIONS="--calls PID, creds, --slots 71"\r\n\r\n
		  BYSYSCALL_OPTIONS = --slots=72 --calls pid,creds
	END
	echo 'BYSYSCALL_OPTIONS=--calls pdi' >/etc/default/bysyscall
	run ! systemctl reload bysyscall
	ordinary_user_is_served
	: >/etc/default/bysyscall
}

@test "deb: an upgrade under a client gives no wrong answer" {
	upgrade_keeps_the_mount dpkg -i /src/upgrade/*.deb
}

@test "deb: removal under a client gives no wrong answer, and purge leaves nothing" {
	under_a_client dpkg -r bysyscall
	dpkg -P bysyscall
	nothing_is_left
}

@test "rpm: the scriptlets preset the unit, and it serves an ordinary user" {
	# Debian's rpm does not know what dpkg has installed.
	rpm -i --nodeps /src/dist/*.rpm
	systemctl is-enabled bysyscall
	systemctl is-enabled bysyscall-broker.socket
	systemctl start bysyscall
	bysyscall broker --check
	[[ -e /etc/sysconfig/bysyscall && -e /etc/cdi/bysyscall.yaml ]]
	ordinary_user_is_served
}

@test "rpm: an upgrade under a client gives no wrong answer" {
	upgrade_keeps_the_mount rpm -U --nodeps /src/upgrade/*.rpm
}

@test "rpm: removal under a client gives no wrong answer, and leaves nothing" {
	under_a_client rpm -e bysyscall
	nothing_is_left
}

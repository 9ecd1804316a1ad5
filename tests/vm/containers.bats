#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# podman with its default profiles, and hardened units. Each test builds on the one before.

load ../support/common
load containers

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }

order() {
	echo "$1" >&"$orders"
	eventually grep -qx "$1" "$BATS_TEST_TMPDIR/log" || { cat "$BATS_TEST_TMPDIR/log" && false; }
}

# Usage: ask_under APPARMOR_RULE...
ask_under() {
	printf '%s\n' 'include <tunables/global>' 'profile asker {' '/usr/libexec/bysyscall/getpid mr,' "$@" '}' |
		apparmor_parser --replace
	run -0 systemd-run -q --wait -p AppArmorProfile=asker -p SystemCallFilter=@system-service \
		-p StandardOutput=truncate:/run/asker.log -E LD_PRELOAD="$INSTALLED" \
		-E BYSYSCALL_LOG=info /usr/libexec/bysyscall/getpid 100000
	run -0 cat /run/asker.log
}

broker_is_gone() { ! systemctl -q is-active bysyscall-broker; }
tables_are_at_most() { (($(find /run/bysyscall-broker/bpf/private/tables -name 'table[0-9]*' | wc -l) <= $1)); }

@test "the package starts the socket, and no broker" {
	configure_podman
	dpkg -i /src/dist/*.deb
	systemctl is-active bysyscall-broker.socket
	broker_is_gone
}

@test "redis-server's unit is served with its hardening untouched" {
	opt_in_redis
	pid=$(systemctl show -P MainPID redis-server)
	grep -q '^Seccomp:.2' "/proc/$pid/status"
	eventually redis_is_served
}

@test "the broker has no privilege, its helper has little, and both are gone when idle" {
	systemctl restart bysyscall-broker
	pid=$(systemctl show -P MainPID bysyscall-broker)
	eventually grep -q '^Uid:.65534' "/proc/$pid/status"
	run -0 cat "/proc/$pid/status"
	has $'Uid:\t65534\t65534\t65534\t65534'
	has $'CapPrm:\t0000000000000000'
	has $'NoNewPrivs:\t1'
	read -r helper _ <<<"$(<"/proc/$pid/task/$pid/children")"
	run -0 cat "/proc/$helper/status"
	has $'CapPrm:\t00000080000000c0' # BPF, SETUID and SETGID
	has $'Seccomp:\t2'
	eventually broker_is_gone
	[[ $(systemctl show -P Result bysyscall-broker) == success && ! -e /proc/$helper ]]
	redis_is_served
}

@test "a client starts the broker through its socket" {
	broker_is_gone
	unshare --pid --fork env LD_PRELOAD="$INSTALLED" true
	eventually systemctl -q is-active bysyscall-broker
	eventually broker_serves
}

@test "the helper makes tables as containers come, and removes them as they go" {
	set_broker --idle 3600
	for i in {1..24}; do
		systemd-run -q --unit "tenant$i" -p KillSignal=KILL -p StandardOutput="file:/run/tenant$i" \
			unshare --pid --fork env LD_PRELOAD="$INSTALLED" \
			sh -c 'grep -c bpf-map /proc/self/maps; sleep infinity'
		eventually test -s "/run/tenant$i"
		[[ $(<"/run/tenant$i") == 1 ]]
	done
	run ! tables_are_at_most 24
	systemctl stop 'tenant*'
	eventually tables_are_at_most 20
}

@test "under --group, the broker serves a member, and a stranger learns the cause" {
	bysyscall --group redis
	# Fewer users need a new table.
	systemctl restart redis-server
	eventually redis_is_served
	run -0 contain glibc-2.28 /bin/ask "${CDI[@]}" --user 65534 -e BYSYSCALL_LOG=info
	has "may not open"
	systemctl stop redis-server
	systemctl reload bysyscall
}

@test "root in a container is served" { is_served_as 0; }

@test "a service's own AppArmor profile needs the abstraction, and the reason says so" {
	ask_under 'include <abstractions/base>'
	has "AppArmor forbids it"
	ask_under 'include <abstractions/base>' 'include <abstractions/bysyscall>'
	has "getpid: bypassed"
}

@test "an ordinary user in a container is served" { is_served_as 65534 --user 65534:65534; }

@test "root in a user namespace is served" {
	chown -R 100000:100000 /srv/*
	is_served_as 0 --uidmap 0:100000:65536 --gidmap 0:100000:65536
}

@test "an ordinary user of rootless podman is served" {
	useradd -m tester
	chown -R tester: /srv/*
	install -d -o tester -m 700 /run/tester
	podman() {
		(cd / && setpriv --reuid tester --regid tester --init-groups env HOME=/home/tester \
			XDG_RUNTIME_DIR=/run/tester podman --storage-driver vfs "$@" 3>&-)
	}
	is_served_as 1000 --user 1000:1000
	chown -R 0:0 /srv/*
}

@test "coalesce works in a default container" { coalesces; }

@test "a running container recovers after stop, start, reload and upgrade" {
	mkfifo "$BATS_TEST_TMPDIR/orders"
	contain glibc-2.28 '/bin/contained follows_orders' "${CDI[@]}" -i --name running \
		<"$BATS_TEST_TMPDIR/orders" &>"$BATS_TEST_TMPDIR/log" 3>&- &
	exec {orders}>"$BATS_TEST_TMPDIR/orders"
	order "be served at first"
	pid=$(podman inspect -f '{{.State.Pid}}' running)
	grep '^containers-default.*(enforce)' "/proc/$pid/attr/current"

	systemctl stop bysyscall
	order "fall back after stop"
	systemctl start bysyscall
	order "be served after start"
	echo 'BYSYSCALL_OPTIONS="--slots 2000"' >/etc/default/bysyscall
	systemctl reload bysyscall
	[[ $(status_of .slots.total) == 2000 ]]
	order "be served after reload"
	systemctl restart bysyscall-broker.socket bysyscall-folders
	eventually broker_serves
	order "exec after the socket's restart"

	dpkg -i /src/upgrade/*.deb
	[[ $(status_of .version) == "$VERSION.1" ]]
	order "be served after upgrade"
	[[ /proc/$pid/root/run/bysyscall-broker/lib/libbysyscall.so -ef /usr/lib/bysyscall/lib/libbysyscall.so ]]
	eventually broker_serves
	order "exec the new library"
	exec {orders}>&-
	wait $!
}

@test "a container starts when the daemon and the socket are disabled, and learns the cause" {
	systemctl disable --now bysyscall bysyscall-broker.socket
	systemctl stop bysyscall-folders
	bysyscall stop --unmount
	systemctl start sysinit.target
	run -0 contain glibc-2.28 /bin/ask "${CDI[@]}" -e BYSYSCALL_LOG=info
	has "no daemon"
	bysyscall
	run -0 contain glibc-2.28 /bin/ask "${CDI[@]}" -e BYSYSCALL_LOG=info
	has "no broker listens"
}

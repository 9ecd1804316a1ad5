#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Confined services and containers under Debian's SELinux policy. Each test builds on the one before.

load ../support/common
load containers

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }

domain_of() { cut -d : -f 3 "/proc/$(systemctl show -P MainPID "$1")/attr/current"; }

@test "the package starts, with SELinux enforcing" {
	# What the initramfs copied has no labels.
	restorecon -R /src /etc/systemd /etc/containers
	chcon -R -t container_file_t /srv
	configure_podman
	# The scanner's library has another name in this release.
	dpkg -i --force-depends /src/dist/*.deb
	setenforce 1
	systemctl reload bysyscall
}

@test "without the module, the mounts are refused, and a service falls back" {
	run ! contain glibc-2.28 /bin/ask "${CDI[@]}"
	has "/run/bysyscall-broker/socket\`: Permission denied"
	opt_in_redis
	[[ $(domain_of redis-server) == redis_t ]]
	grep -q libbysyscall "/proc/$(systemctl show -P MainPID redis-server)/maps"
	systemctl start bysyscall-broker
	run ! redis_is_served
}

@test "the module installs as documented" {
	# Compiling the policy would take minutes here, so the host has done that.
	semodule() { cp -r /src/selinux/etc/selinux/default/{policy,contexts} /etc/selinux/default && load_policy; }
	sudo() { "$@"; }
	eval "$(documented SELinux sh)"
	set_broker --idle 3600
	[[ $(getenforce) == Enforcing ]]
}

@test "a confined service is served" {
	systemctl restart redis-server
	[[ $(domain_of redis-server) == redis_t ]]
	eventually redis_is_served
	[[ $(domain_of bysyscall-broker) == bysyscall_t ]]
}

@test "a confined container is served, with a seccomp filter or without" {
	# As root it would call setgid(), which this policy denies to containers.
	run -0 contain musl '/bin/contained is_served' "${CDI[@]}" --user 65534
	has "served as 65534 under seccomp in system_u:system_r:container_t:"
	run -0 contain musl '/bin/contained is_served' "${CDI[@]}" --user 65534 --security-opt seccomp=unconfined
	has "without seccomp"
}

@test "a container that is denied the socket learns the cause" {
	chcon -t var_run_t /run/bysyscall-broker/socket/*
	run -0 contain glibc-2.28 /bin/ask "${CDI[@]}" -e BYSYSCALL_LOG=info
	has "the broker gave no table"
	has "SELinux or AppArmor forbids it"
}

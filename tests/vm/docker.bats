#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Docker with its default profiles. Each test builds on the one before.

load ../support/common
load containers

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }

# Usage: contain LIBC 'COMMAND' FLAG...
contain() {
	# shellcheck disable=SC2086 # several words
	docker run --rm --network none "${@:3}" "$1" $2
}

# Usage: start_docker OPTION... The guest has no network.
start_docker() {
	systemd-run -q --unit engine -p Type=notify -p Delegate=yes -p TimeoutStartSec=600 \
		dockerd --storage-driver vfs --bridge none --iptables=false --ip-forward=false "$@"
	for libc in glibc-2.28 musl; do
		tar -C /srv/$libc -c . | docker import - $libc
	done
}

@test "root in a container is served" {
	# The scanner's library has another name in this release.
	dpkg -i --force-depends /src/dist/*.deb
	set_broker --idle 3600
	mkdir -p /etc/docker
	documented 'With CDI' json >/etc/docker/daemon.json
	start_docker
	is_served_as 0
	has "docker-default (enforce)"
}

@test "an ordinary user in a container is served" { is_served_as 65534 --user 65534:65534; }

@test "coalesce works in a default container" { coalesces; }

@test "root in a user namespace is served" {
	systemctl stop engine
	useradd --system remapped
	echo remapped:100000:65536 | tee /etc/subuid >/etc/subgid
	start_docker --userns-remap remapped
	is_served_as 0
}

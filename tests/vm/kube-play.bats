#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The manifests, unchanged, under `podman kube play`. Each test builds on the one before.

load ../support/common
load example

setup() { [[ -n $IN_GUEST ]] || skip "this changes the whole machine"; }
teardown() { podman ps -a; }

# The guest has no network.
play() { podman kube play --network none "$MANIFESTS/$1.yaml" 3>&-; }
on_node() { bash -c "$1"; }
is_healthy() { podman healthcheck run "bysyscall-pod-$1"; }

@test "the DaemonSet plays, and its probes pass" {
	mkdir -p /var/lib/containers/storage
	mount /dev/vdb /var/lib/containers/storage
	play daemonset
	patiently is_healthy hooks
	patiently is_healthy broker
	patiently podman exec bysyscall-pod-hooks bysyscall status
}

@test "the example plays, and makes no syscall under the default profile" {
	play example
	patiently example_is served
	run -0 podman exec example-perl cat /proc/1/status
	has $'Seccomp:\t2'
	has $'CapBnd:\t0000000000000000'
}

@test "the example outlives the DaemonSet, and is served by the next" {
	before=$(podman inspect -f '{{.State.Pid}}' example-perl)
	podman kube down "$MANIFESTS/daemonset.yaml"
	patiently example_is unserved
	play daemonset
	patiently example_is served
	[[ $(podman inspect -f '{{.State.Pid}}' example-perl) == "$before" ]]
}

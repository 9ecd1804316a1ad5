#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016 # jq's variables, and the node's shell's
# The manifests, on the cluster that tests/vm/kubernetes makes. Each test builds on the one before.

load ../support/common
load example

setup() { [[ -n $IN_CLUSTER ]] || skip "this needs the cluster of make test-kubernetes"; }

ours() { kubectl -n bysyscall "$@"; }
manifest() { kubectl create --dry-run=client -o json -f "$MANIFESTS/$1.yaml"; }

# Runs a line of shell as root in the guest.
on_node() {
	local shell reply
	exec {shell}<>/dev/tcp/127.0.0.1/2300
	echo "($1) </dev/null; echo \" \$?\"; exit" >&"$shell"
	reply=$(cat <&"$shell")
	exec {shell}>&-
	printf %s "${reply% *}"
	[[ ${reply##* } == 0 ]]
}

example_never_restarted() {
	[[ $(kubectl get pod example -o jsonpath='{..restartCount} {.status.phase}') == "0 Running" ]]
}

daemon_is_ready() { ours wait --for condition=Ready pod -l app.kubernetes.io/name=bysyscall --timeout 5s; }
restarts_of() { ours get pod -o jsonpath="{..containerStatuses[?(@.name=='$1')].restartCount}"; }
has_restarted() { (($(restarts_of "$1") > 0)); }
# The example's table stays, with the tables' history.
hooks_are_gone() { on_node '! find /sys/fs/bpf/bysyscall-pods -type f | grep -vE "/(table[0-9]+|history)-v"'; }

# Runs the pod on standard input to its end.
run_pod() {
	kubectl delete pod trial --ignore-not-found
	jq '.metadata = {name: "trial"} | .spec.restartPolicy = "Never"' | kubectl create -f -
	patiently sh -c "kubectl get pod trial -o jsonpath='{.status.phase}' | grep -qE 'Succeeded|Failed'"
}

run_getpid() {
	manifest example | jq '.spec.containers[0] |= (.image = "localhost/bysyscall:latest" |
		.imagePullPolicy = "Never" | .command = ["/usr/libexec/bysyscall/getpid", "100000"] |
		.env += [{name: "BYSYSCALL_LOG", value: "info"}])' | run_pod
	run -0 kubectl logs trial
	has "100000 pid from getpid() (1) matches"
}

# Usage: run_trials LIST [CHANGE]
#
# Runs variants of the DaemonSet's containers in turn. In jq, LIST gives them, and CHANGE edits the pod.
run_trials() {
	manifest daemonset | jq '
		def hooks: .containers[0];
		def broker: .containers[1];
		def without($name): .securityContext.capabilities.add -= [$name];
		def default($profile): .securityContext[$profile].type = "RuntimeDefault";
		def trial($name; $script): del(.startupProbe, .livenessProbe, .args) |
			.name = $name | .command = ["sh", "-c", $script + "; true"];
		def start($name; $options):
			trial($name; "bysyscall start \($options) && bysyscall status; bysyscall stop");
		select(.kind == "DaemonSet") | {apiVersion: "v1", kind: "Pod", spec: .spec.template.spec} |
		.spec |= (('"$1"') as $all | .initContainers = $all[:-1] | .containers = $all[-1:] |
			'"${2:-.}"')' | run_pod
}

# Usage: trial_says NAME TEXT
trial_says() {
	run -0 kubectl logs trial -c "$1"
	has "$2"
}

@test "the API server accepts the manifests, and only its volumes keep the example from being restricted" {
	patiently kubectl get serviceaccount default
	kubectl apply --dry-run=server --validate=strict -f "$MANIFESTS/example.yaml"
	kubectl create namespace restricted
	kubectl label namespace restricted pod-security.kubernetes.io/enforce=restricted
	patiently kubectl -n restricted get serviceaccount default
	run ! kubectl -n restricted apply --dry-run=server -f "$MANIFESTS/example.yaml"
	[[ $output == *'"restricted:latest": restricted volume types ('*'"hostPath")' ]]
}

@test "the example starts before the DaemonSet, and makes real syscalls" {
	patiently kubectl wait --for condition=Ready node/localhost
	kubectl apply -f "$MANIFESTS/example.yaml"
	kubectl wait --for condition=Ready pod/example --timeout 10m
	patiently example_is unserved
	kubectl delete pod example
}

@test "the DaemonSet becomes ready, and its broker keeps no privilege" {
	kubectl apply --validate=strict -f "$MANIFESTS/daemonset.yaml"
	patiently daemon_is_ready
	run -0 ours exec ds/bysyscall -c hooks -- bysyscall status --json
	jq -e '(.taxes_syscalls or .root_only | not) and .containers.total == 1024' <<<"$output"
	run -0 on_node 'grep -h "" $(grep -lP "^Uid:\t65534" /proc/[0-9]*/status)'
	has $'Name:\tbysyscall'
	has $'CapPrm:\t0000000000000000'
	has $'Seccomp:\t2'
}

@test "the example makes no syscall, under the default profiles and with no capability" {
	kubectl apply -f "$MANIFESTS/example.yaml"
	kubectl wait --for condition=Ready pod/example --timeout 10m
	patiently example_is served
	run -0 kubectl exec example -- cat /proc/1/status /proc/1/attr/current
	has $'Seccomp:\t2'
	has $'CapBnd:\t0000000000000000'
	has "cri-containerd.apparmor.d (enforce)"
}

@test "a second pod gets its own pid from the table" {
	run_getpid
	has "getpid: bypassed"
}

@test "the example is served again after the DaemonSet's pod and the library are replaced" {
	on_node 'cd /var/lib/bysyscall/lib && cp libbysyscall.so old && echo >>old && mv old libbysyscall.so'
	before=$(on_node 'stat -c %s /var/lib/bysyscall/lib/libbysyscall.so')
	ours rollout restart ds/bysyscall
	ours rollout status ds/bysyscall --timeout 10m
	(($(on_node 'stat -c %s /var/lib/bysyscall/lib/libbysyscall.so') == before - 1))
	patiently example_is served
	example_never_restarted
}

@test "the probes restart a container whose hooks or socket have gone" {
	ours exec ds/bysyscall -c hooks -- bysyscall stop
	on_node 'rm /run/bysyscall-pods/socket/*'
	patiently has_restarted hooks
	patiently has_restarted broker
	patiently daemon_is_ready
	patiently example_is served
	example_never_restarted
}

@test "deleting the DaemonSet unloads the hooks, and the example goes on until it is served again" {
	ours delete ds/bysyscall --cascade=foreground
	hooks_are_gone
	patiently example_is unserved
	kubectl apply -f "$MANIFESTS/daemonset.yaml"
	patiently daemon_is_ready
	patiently example_is served
	example_never_restarted
	kubectl delete pod example
}

@test "the default seccomp profile stops a broker that starts without CAP_BPF" {
	ours patch ds/bysyscall --type json -p '[{"op": "replace", "value": ["SETUID", "SETGID"],
		"path": "/spec/template/spec/containers/1/securityContext/capabilities/add"}]'
	ours rollout status ds/bysyscall --timeout 10m
	run_getpid
	[[ $output != *"getpid: bypassed"* ]]
	ours delete ds/bysyscall --cascade=foreground
}

@test "each other privilege is needed" {
	run_trials '"--hooks light --calls pid,cputime" as $light |
		"setpriv --reuid 65534 unshare --user echo unshared" as $unshare | [
		(hooks | without("BPF") | start("no-bpf"; "")),
		(hooks | without("PERFMON") | start("no-perfmon"; "")),
		(hooks | default("appArmorProfile") | start("apparmor"; "")),
		(hooks | start("light"; $light)),
		(hooks | without("SETUID") | trial("no-setuid"; "setpriv --reuid 65534 true")),
		(hooks | without("SETGID") | trial("no-setgid"; "setpriv --regid 65534 --keep-groups true")),
		(hooks | trial("unshare"; $unshare)),
		(hooks | default("seccompProfile") | trial("seccomp"; $unshare)),
		(hooks | default("seccompProfile") | without("SETUID") | without("SETGID") |
			start("fentry"; "--hooks fentry")),
		(broker | without("SETUID") | trial("broker-no-setuid"; "bysyscall broker")),
		(broker | without("SETGID") | trial("broker-no-setgid"; "bysyscall broker"))]'
	trial_says no-bpf "BPF is denied"
	trial_says no-perfmon "bysyscall: not running"
	trial_says apparmor "cannot pin /sys/fs/bpf/"
	trial_says light $'back end:  light\n'
	trial_says no-setuid "Operation not permitted"
	trial_says no-setgid "Operation not permitted"
	trial_says unshare unshared
	trial_says seccomp "Operation not permitted"
	trial_says fentry "bysyscall: stopped"
	trial_says broker-no-setuid "cannot become the user"
	trial_says broker-no-setgid "cannot become the user"
}

@test "the entry point refuses a node without a BPF file system, and a pod without hostPID" {
	run_trials '[(hooks | del(.volumeMounts[1]) | trial("no-bpffs"; "serve-node")),
		(hooks | trial("own-pids"; "exec serve-node"))]' 'del(.hostPID)'
	trial_says no-bpffs "/sys/fs/bpf is not on a BPF file system"
	trial_says own-pids "set hostPID"
}

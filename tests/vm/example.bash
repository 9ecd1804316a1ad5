# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2016 # the node's shell's variables
# For the tests of the Kubernetes manifests. Each defines on_node, which runs a line of shell there.

# shellcheck disable=SC2034 # the tests use it
MANIFESTS=$SOURCE/packaging/kubernetes

patiently() {
	local deadline=$((SECONDS + 600))
	until "$@"; do
		((SECONDS < deadline)) || return
		sleep 2
	done
}

# The kernel's own trace shows the example go from one sleep to the next: with getuid syscalls
# between them, or with none.
example_is() {
	[[ $(on_node 'cd /sys/kernel/tracing && echo >trace || exit
		for call in getuid clock_nanosleep; do
			echo "comm == \"perl\"" >events/syscalls/sys_enter_$call/filter
			echo 1 >events/syscalls/sys_enter_$call/enable
		done
		timeout 60 grep -m 3 -oE "sys_(getuid|clock_nanosleep)" trace_pipe | sort -u
		echo 0 >events/enable') == $([[ $1 == served ]] && echo sys_clock_nanosleep || echo '*getuid') ]]
}

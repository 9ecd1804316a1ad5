# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the tests use them
# Containers and services in a guest.

CDI=(--device bysyscall.local/preload=default)
UNITS=/run/systemd/system
INSTALLED=/usr/lib64/libbysyscall.so

# The guest has no network. Security options stay as they are by default.
configure_podman() {
	printf '%s\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers/storage"' \
		'graphroot = "/var/lib/containers/storage"' >/etc/containers/storage.conf
	printf '%s\n' '[containers]' 'netns = "none"' >/etc/containers/containers.conf
}

# Usage: contain LIBC 'COMMAND' FLAG...
contain() {
	# shellcheck disable=SC2086 # several words
	podman run --rm --network none "${@:3}" --rootfs "/srv/$1" $2
}

# Prints the first block of this language under a heading of docs/containers.md.
documented() {
	sed -n "/^## $1/,\$p" "$SOURCE/docs/containers.md" | sed "0,/^\`\`\`$2/d" | sed '/^```/Q'
}

# Usage: is_served_as UID FLAG...
is_served_as() {
	local plain
	mapfile -t plain < <(documented 'Without CDI' sh | grep -oE -- '-[ve] [^ ]+' | tr ' ' '\n')
	for libc in glibc-2.28 musl; do
		run -0 contain $libc '/bin/contained is_served' "${CDI[@]}" "${@:2}"
		has "served as $1 under seccomp"
		run -0 contain $libc '/bin/contained is_served' "${plain[@]}" "${@:2}"
		has "served as $1 under seccomp"
	done
}

coalesces() {
	run -0 contain glibc-2.28 \
		'/bin/coalescing a_header_waits_for_its_body_and_a_wrong_guess_is_pushed' \
		--device bysyscall.local/preload=io -e BYSYSCALL_IO=coalesce -e BYSYSCALL_LOG=info
	has "separate header: bypassed"
}

broker_serves() { unshare --pid --fork env LD_PRELOAD=$INSTALLED grep -q bpf-map /proc/self/maps; }

# Usage: set_broker OPTION... An emulated broker can take longer to start than a client waits.
set_broker() {
	mkdir -p $UNITS/bysyscall-broker.service.d
	printf '%s\n' '[Service]' ExecStart= "ExecStart=/usr/bin/bysyscall broker $*" \
		>$UNITS/bysyscall-broker.service.d/options.conf
	systemctl daemon-reload
	systemctl restart bysyscall-broker
	eventually broker_serves
}

opt_in_redis() { bysyscall enable redis-server && systemctl restart redis-server; }

# INFO calls getpid(). The first call under a tracer is a real one.
redis_is_served() {
	local pid log=$BATS_TEST_TMPDIR/calls
	pid=$(systemctl show -P MainPID redis-server)

	ask_redis 500
	grep -q bpf-map "/proc/$pid/maps" || return
	strace -qq -e trace=getpid,write,writev -o "$log" -p "$pid" 3>&- &
	eventually grep -q '^TracerPid:.[1-9]' "/proc/$pid/status"
	ask_redis 100
	kill $!
	wait $! || true # it ends by the signal
	grep -q ^write "$log" && (($(grep -c ^getpid "$log") <= 1)) &&
		[[ $(redis-cli info server) == *"process_id:$pid"* ]]
}

ask_redis() { yes 'info server' | head -n "$1" | redis-cli --pipe >/dev/null; }

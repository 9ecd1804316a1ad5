#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What `bysyscall profile` advises, and what it says instead. No daemon runs.

load ../support/common

PROFILED=$FIXTURES/profiled

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	head -c 9000 /dev/zero >file
}

teardown() {
	[[ ! -s pid ]] || kill "$(<pid)" || true
	[[ -z $mounted ]] || umount -l "$mounted"
}

profile() { bysyscall profile --json -o json "$@" 3>&-; }
report() { jq -e "$@" json || ! jq '{ idle, advice, obstacles }' json; }
# shellcheck disable=SC2016 # jq's variable
advises() { report --arg modes "$*" '[.advice[].mode] | sort | join(" ") == $modes'; }
# shellcheck disable=SC2016 # jq's variable
blames() { report --arg all "$*" '[.obstacles[] | "\(.mode):\(.obstacle)"] | join(" ") == $all'; }
holds_pidfd() { find "/proc/$1/fd" -lname '*pidfd*' | grep -q .; }

mount_on() {
	mkdir "$1"
	mount "${@:2}" "$1" || return
	mounted=$PWD/$1
}

# Starts a command that creates "ready" once it is busy.
in_background() {
	"$@" >/dev/null 3>&- &
	echo $! >pid
	eventually test -e ready
}

@test "an inherited filter rules out only the modes whose calls it refuses" {
	profile "$PROFILED" refuse-ring refuse-reboot exec "$PROFILED" echo reread file
	advises local read
	blames batch:seccomp_filter
	report '.advice[] | select(.mode == "read").caveat | contains("broker")'
}

@test "a filter of the program's own rules out every mode" {
	run -0 bysyscall profile "$PROFILED" refuse-reboot reread file
	has "Not advised: read"
	has "filter of its own"
	[[ $output != *"bysyscall run"* && $output != *"Nothing that"* ]]
}

@test "a limit on threads rules out batch, except for root" {
	profile "$PROFILED" no-threads echo
	advises batch local
	profile "$PROFILED" no-threads nobody echo
	advises
	blames batch:thread_limit local:thread_limit
}

@test "an io_uring of the program's own rules out batch, and so does the sysctl" {
	[[ -e /proc/sys/kernel/io_uring_disabled ]] || skip "the kernel has no such sysctl"
	echo 2 >setting
	# Only this sandbox sees the mount.
	mount --bind setting /proc/sys/kernel/io_uring_disabled
	mounted=/proc/sys/kernel/io_uring_disabled
	profile "$PROFILED" ring echo
	blames batch:own_io_uring batch:io_uring_disabled
}

@test "a chroot rules out paths, and every mode for a program that starts there" {
	profile "$PROFILED" chroot . stat /file reread /file
	advises read
	report 'any(.obstacles[]; .obstacle == "chroot" and .mode == "paths")'
	mkdir jail
	{ echo "$PROFILED" && ldd "$PROFILED" | grep -o '/[^ ]*'; } | xargs cp --parents -t jail
	profile chroot jail "$PROFILED" reread "$PROFILED"
	blames read:other_root
}

@test "files on overlayfs get paths, but not read" {
	profile "$PROFILED" reread file stat "$PWD/file"
	advises paths read
	mkdir first second
	mv file first
	mount_on overlay -t overlay -o lowerdir=first:second overlay || skip "no overlayfs"
	profile "$PROFILED" reread overlay/file stat "$PWD/overlay/file"
	advises paths
	blames read:file_system
}

@test "a file that is read once, or a tiny one, does not get read" {
	truncate -s 100M file
	profile "$PROFILED" scan file
	advises
	blames read:read_once
	truncate -s 100 file
	profile "$PROFILED" reread file
	blames read:last_page
}

@test "static programs and musl get no I/O mode" {
	needs cc musl-gcc
	cc -static -D_GNU_SOURCE -o static "$SOURCE/tests/fixtures/profiled.c"
	musl-gcc -D_GNU_SOURCE -o musl "$SOURCE/tests/fixtures/profiled.c"
	profile ./static reread file exec ./musl echo
	advises
	blames read:no_libc batch:musl local:musl
}

@test "a mode that is on is not advised again, and stays in the advice for another" {
	# shellcheck disable=SC2016 # Perl's variables
	in_background bysyscall run --io read -- perl -e '
		mkdir "ready"; $path = "$ENV{PWD}/file";
		stat $path while 1'
	profile -p "$(<pid)" -d 0.4
	report '.advice[0].command | startswith("bysyscall run --io read,paths -- perl -e ")'
	kill "$(<pid)" && rmdir ready
	in_background bysyscall run -- perl -e 'mkdir "ready"; getppid while 1'
	profile -p "$(<pid)" -d 0.4
	blames preload:already_on
}

@test "it follows a program that daemonizes" {
	# The worker starts once its parent has ended and closed the pipe.
	# shellcheck disable=SC2016 # Perl's variables
	run -0 profile perl -e 'pipe R, W; exit if fork; close W; <R>; getppid for 1 .. 100000'
	report '.syscalls[0] | .name == "getppid" and .count == 100000'
}

@test "an idle daemon gets no verdict, and -d leaves it running" {
	# Under emulation, merely to start takes more of one second than an idle program may.
	# shellcheck disable=SC2016 # the inner shell's
	run -0 bysyscall profile -d $((IN_GUEST ? 10 : 1)) sh -c 'sleep 60 >/dev/null 2>&1 & echo $! >pid' 3>&-
	has "following what it left running"
	has "too little activity to judge"
	[[ $output != *"Nothing that"* ]]
	kill -0 "$(<pid)"
}

@test "a running process's command keeps its empty words and its folder" {
	# shellcheck disable=SC2016 # Perl's variables
	echo 'print join "|", @ARGV; exit if -e "ready"; mkdir "ready"; getppid while 1' >script
	in_background perl script "" "it's"
	env -C / bysyscall profile --json -p "$(<pid)" -d 0.3 >json
	run -0 env -C / bash -c "$(report -r '.advice[0].command') 2>/dev/null"
	[[ $output == "|it's" ]]
}

@test "a process title is never taken for a command" {
	# shellcheck disable=SC2016 # Perl's variable
	in_background perl -e '$0 = "server: worker"; mkdir "ready"; getppid while 1'
	run -0 bysyscall profile -p "$(<pid)" -d 0.3
	has "Add its arguments"
	[[ ${lines[-1]} == "    bysyscall run -- $(realpath "$(command -v perl)")" ]]
}

profile_as_service() {
	in_background perl -e 'mkdir "ready"; getppid while 1'
	echo 0::/system.slice/web.service >cgroup
	mounted=/proc/$(<pid)/cgroup
	mount --bind cgroup "$mounted"
	profile -p "$(<pid)" -d 0.3
	run -0 bysyscall profile -p "$(<pid)" -d 0.3
	umount "$mounted" && mounted=
}

@test "a service gets the command that enables it, and in JSON a drop-in" {
	profile_as_service
	[[ ${lines[-1]} == "    sudo bysyscall enable --now web.service" ]]
	jq -r '.advice[0].drop_in' json >drop_in
	grep -x "After=bysyscall.service bysyscall-broker.service" drop_in
	grep -x "Environment=LD_PRELOAD=$LIBRARY" drop_in
}

@test "a small estimate is shown, and not advised" {
	# shellcheck disable=SC2016 # Perl's variable
	local script='for (1 .. 4000) { getppid; $x++ for 1 .. 4000 }'
	profile perl -e "$script"
	advises
	report '.small_estimates[0] | .mode == "preload" and .cpu_share > 0 and .cpu_share < 0.02'
	run -0 bysyscall profile perl -e "$script"
	has "preload could save about"
	[[ $output != *"Nothing that"* ]]
}

@test "sockets that pass between threads get no socket mode" {
	profile python3 -c 'if True:
		import concurrent.futures, select, socket
		listener = socket.create_server(("127.0.0.1", 0))
		ends = [end for _ in range(8) for end in (socket.create_connection(listener.getsockname()), listener.accept()[0])]
		for end in ends: end.setblocking(False), end.send(b"x")
		def turns():
			for _ in range(20):
				for end in select.select(ends, [], [])[0]: end.send(end.recv(1))
		pools = [concurrent.futures.ThreadPoolExecutor(1) for _ in range(2)]
		for i in range(100): pools[i % 2].submit(turns).result()'
	advises
	blames batch:several_threads local:several_threads
}

@test "a mode that has stood aside in the process is not advised" {
	in_background bysyscall run --io udp -- python3 -c 'if True:
		import ctypes, os, socket
		ctypes.CDLL("libm.so.6", os.RTLD_DEEPBIND)
		listener = socket.create_server(("127.0.0.1", 0))
		near, far = socket.create_connection(listener.getsockname()), listener.accept()[0]
		os.mkdir("ready")
		while near.send(b"x"): far.recv(1)'
	profile -p "$(<pid)" -d 0.4
	advises
	blames local:stood_aside
}

@test "--sudo-user runs the command as the user who ran sudo" {
	# shellcheck disable=SC2016 # the inner shell's
	SUDO_USER=nobody run -0 profile --sudo-user sh -c 'echo "$(id -un) $(id -G) $USER"'
	[[ $output == "nobody $(id -G nobody) nobody" ]]
	run -2 env -u SUDO_USER bysyscall profile --sudo-user true
	refused "SUDO_USER"
}

# On a busy machine wrk may leave nginx too little to do, and then no advice is right.
advises_batch_under_wrk() {
	bysyscall profile --json -o json -p "$(<pid)" 3>&- &
	eventually holds_pidfd $!
	wrk -t1 -c32 -d2s "https://127.0.0.1:$port/file"
	kill $! && wait $! && report 'any(.advice[]; .mode == "batch" and .lacks_arguments)'
}

@test "nginx under TLS gets batch" {
	needs nginx openssl wrk
	port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out cert
	cat >nginx.conf <<-END
		user root; pid pid; events {}
		http {
			access_log off; keepalive_requests 100000;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { root $PWD; listen 127.0.0.1:$port ssl; ssl_certificate cert; ssl_certificate_key key; }
		}
	END
	nginx -p "$PWD" -c nginx.conf -e stderr 3>&-
	eventually test -s pid
	eventually advises_batch_under_wrk
}

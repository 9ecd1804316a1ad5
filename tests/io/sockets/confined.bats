#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each mode works under a filter that permits it, and otherwise says why it does not.

load ../../support/common
load ../../support/broker

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	start
	start_broker
}

teardown() {
	[[ -z $server ]] || kill "$server"
	stop_broker
}

free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
is_listening() { (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }

# Usage: serve_redis RULES. Has it answer many clients at once, and leaves its report in $output.
serve_redis() {
	needs redis-server redis-benchmark python3
	port=$(free_port)
	"$CONFINE" "$1" env LD_PRELOAD="$BUILD/libbysyscall-io.so" BYSYSCALL_IO=batch BYSYSCALL_LOG=info \
		redis-server --bind 127.0.0.1 --port "$port" --save '' >log 2>&1 3>&- &
	server=$!
	eventually is_listening
	timeout 60 redis-benchmark -h 127.0.0.1 -p "$port" -t set -n 10000 -q >/dev/null
	kill "$server"
	wait "$server"
	server=
	output=$(<log)
}

# A starved client gives its server no busy turn, so only that is tried again.
redis_batches() {
	for _ in {1..5}; do
		serve_redis bpf
		! has "socket write: bypassed" || return 0
	done
	false
}

@test "a mode stands aside, and says why, if the filter kills any one call that it needs" {
	while read -r mode counter calls; do
		for call in $calls; do
			run -0 "$CONFINE" "$call" bysyscall run --stats --io "$mode" true
			[[ $output =~ $counter:\ asked\ the\ kernel:\ a\ seccomp\ filter\ may\ refuse ]]
		done
	done <<-END
		read pread fstatfs rt_tgsigqueueinfo madvise preadv
		coalesce header getsockopt setsockopt sendmsg waitid
		batch write io_uring_setup io_uring_enter io_uring_register clone futex
		udp write sendmmsg clone
		packets read recvmmsg epoll_ctl
		local write memfd_create eventfd2 preadv2 ftruncate clone
	END
}

@test "Docker's kind of filter costs only batch, for want of io_uring" {
	run -0 "$CONTAIN" "$CONFINE" docker bysyscall run --stats --io read,coalesce,batch,udp,packets,local true
	[[ $output == *"socket write: asked the kernel: a seccomp filter may refuse io_uring"* ]]
	[[ $(grep -c seccomp <<<"$output") == 2 ]]
}

# Usage: works RULES SUITE CASE. The case proves that the mode was at work, but stops the daemon.
works() {
	# shellcheck disable=SC2016 # for the script
	printf '%s\n' 'LD_PRELOAD= bysyscall --hooks "$HOOKS" >/dev/null' 'exec "$@"' >with-daemon
	WRAPPER="sh with-daemon $CONFINE $1" CASES=$3 suites_pass "io/sockets/$2"
}

@test "a mode works if the filter kills only what the others need" {
	others=bpf,fstatfs,preadv,io_uring_setup,io_uring_enter,io_uring_register
	works $others,sendmmsg,recvmmsg coalesce 'a_header_waits_for_its_body*'
	works $others,recvmmsg udp a_blocking_echo_server
	works $others,sendmmsg packets a_hot_raw_socket_is_read_without_a_syscall
}

@test "nginx coalesces in a container, under Docker's kind of filter" {
	needs nginx python3
	port=$(free_port)
	mkdir www
	for size in 1 612 5000; do head -c $size /dev/urandom >www/$size; done
	cat >nginx.conf <<-END
		daemon off; master_process off; user root; pid pid;
		events {}
		http {
			access_log off; sendfile on; keepalive_requests 100000;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { root $PWD/www; listen 127.0.0.1:$port; }
		}
	END
	# shellcheck disable=SC2016 # for the inner shell
	port=$port SOURCE=$SOURCE timeout 100 "$CONTAIN" bash -ec '
		"$0" docker bysyscall run --stats --io coalesce,batch -- nginx -p "$PWD" -c nginx.conf -e stderr 2>log &
		until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do sleep 0.05; done
		python3 "$SOURCE/tests/io/sockets/clients.py" http "$port" www
		kill $! && wait $!' "$CONFINE"
	grep "separate header: bypassed" log
}

@test "redis batches under a filter that kills only bpf()" {
	redis_batches
}

@test "redis survives a broken promise of bpf(), and is served" {
	BYSYSCALL_SECCOMP=allow redis_batches
}

@test "redis survives a broken promise of bpf() without a daemon" {
	bysyscall stop
	BYSYSCALL_SECCOMP=allow redis_batches
}

@test "redis survives a broken promise of io_uring" {
	BYSYSCALL_SECCOMP=allow serve_redis io_uring_setup
	has "may refuse io_uring"
}

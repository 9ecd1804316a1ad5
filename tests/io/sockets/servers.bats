#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2317 # at_work calls them
# Unmodified servers, on loopback, with every response checked. No daemon runs.

load ../../support/common

setup_file() {
	mkdir "$TMPDIR/www"
	for size in 1 612 5000 16384 70000 $((IN_GUEST ? 2000000 : 100000000)); do
		head -c $size /dev/urandom >"$TMPDIR/www/$size"
	done
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	port=$(python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])')
}

teardown() { [[ -z $server ]] || kill "$server"; }

is_listening() { (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }
holds_pidfd() { find "/proc/$1/fd" -lname '*pidfd*' | grep -q .; }

serve() {
	needs "$2"
	bysyscall run --stats --io "$1" -- "${@:2}" >log 2>&1 3>&- &
	server=$!
	eventually is_listening
}

clients() { python3 "$SOURCE/tests/io/sockets/clients.py" "$1" "$port" "$TMPDIR/www"; }
keep_asking() { until [[ -e enough ]]; do clients http || return; done; }

batches() { bysyscall status --json -p "$server" | jq -e ".bypassed_per_second[\"socket write\"] $1"; }

stop_and_expect() {
	kill $server && wait $server || exit
	server=
	for counter; do grep "$counter: bypassed" log || return; done
}

# Usage: at_work FUNCTION COUNTER...
# A starved client gives its server no busy turn. Only that is tried again, and no wrong response.
at_work() {
	for _ in {1..5}; do
		"$1"
		! stop_and_expect "${@:2}" || return 0
	done
	false
}

# Usage: serve_nginx MODES WORKERS DIRECTIVES
serve_nginx() {
	cat >nginx.conf <<-END
		daemon off; user root; pid pid; worker_processes $2; worker_rlimit_nofile 11000;
		events { worker_connections 11000; }
		http {
			access_log access; sendfile on; keepalive_requests 100000;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { root $TMPDIR/www; $3 }
		}
	END
	serve "$1" nginx -p "$PWD" -c nginx.conf -e stderr
}

# The old workers close idle connections until they have ended.
reload_nginx() {
	eventually pgrep -P "$server"
	old=$(pgrep -d, -P "$server")
	kill -HUP "$server"
	have_ended() { ! ps -p "$old"; }
	eventually have_ended
}

@test "nginx coalesces headers, and drops corks" {
	serve_nginx coalesce 1 "listen 127.0.0.1:$port; tcp_nopush on;"
	clients http
	stop_and_expect "separate header" cork
}

@test "the profiler recommends coalescing and batching for nginx" {
	serve_nginx read 1 "listen 127.0.0.1:$port;"
	bysyscall profile --json -o json -p "$server" 3>&- &
	eventually holds_pidfd $!
	clients http
	kill $! && wait $!
	jq -e '[.advice[].mode] | contains(["coalesce", "batch"])' json
}

@test "nginx batches, with several workers and reloads under load" {
	load_it() {
		serve_nginx coalesce,batch 2 "listen 127.0.0.1:$port;"
		rm -f enough
		RELOADING=1 keep_asking 3>&- &
		for _ in 1 2 3; do sleep 0.3 && reload_nginx; done
		touch enough
		wait $!
		clients http
	}
	at_work load_it "socket write" "socket read"
}

@test "nginx loses nothing over pauses under load, and batches only when resumed" {
	serve_nginx coalesce,batch 2 "listen 127.0.0.1:$port;"
	keep_asking 3>&- &
	eventually batches '> 0'
	for _ in {1..10}; do
		bysyscall pause "$server"
		run -1 pgrep --lightweight --parent "$server" bysyscall-io
		bysyscall resume "$server"
		sleep 0.05
	done
	bysyscall pause "$server"
	batches '== null'
	bysyscall resume "$server"
	eventually batches '> 0'
	touch enough
	wait $!
	stop_and_expect
}

@test "nginx batches under TLS" {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out cert
	load_it() {
		serve_nginx coalesce,batch 1 "listen 127.0.0.1:$port ssl; ssl_certificate cert; ssl_certificate_key key;"
		clients https
	}
	at_work load_it "socket write"
}

@test "memory stays flat at 10,000 connections" {
	for modes in read coalesce,batch; do
		serve_nginx $modes 1 "listen 127.0.0.1:$port backlog=4096;"
		clients idle
		peaks+=("$(awk '/VmHWM/ { print $2 }' "/proc/$(pgrep -P "$server")/status")")
		stop_and_expect
	done
	grep "socket write: bypassed" log
	echo "peak KiB without and with: ${peaks[*]}"
	((peaks[1] - peaks[0] < 3000))
}

@test "lighttpd" {
	printf '%s\n' "server.document-root = \"$TMPDIR/www\"" 'server.bind = "127.0.0.1"' \
		"server.port = $port" >lighttpd.conf
	load_it() {
		serve coalesce,batch lighttpd -D -f lighttpd.conf
		clients http
	}
	at_work load_it "socket write" "socket read"
}

@test "redis, with pipelining, large values and BGSAVE" {
	load_it() {
		serve batch redis-server --bind 127.0.0.1 --port "$port" --dir . --save ''
		clients redis
	}
	at_work load_it "socket write"
	redis-check-rdb dump.rdb
}

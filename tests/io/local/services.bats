#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2030,SC2031
# Unmodified services with the local mode at both ends, and the commands that watch them.

load ../../support/common
load ../../support/broker

LOCAL=(bysyscall run --stats --io local --)

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	needs redis-server redis-benchmark redis-cli python3
	port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
}

teardown() {
	for pid in $client $server; do kill "$pid" || true; done
	stop_broker
}

is_listening() { (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }
cli() { redis-cli -h 127.0.0.1 -p "$port" "$@"; }

# Usage: serve_redis PREFIX...
serve_redis() {
	"$@" redis-server --bind 127.0.0.1 --port "$port" --save '' >log 2>&1 3>&- &
	server=$!
	eventually is_listening
}

# Usage: count_up PREFIX...   Each reply must be one more than the last.
count_up() {
	exec "$@" python3 -c 'if True:
		import itertools, os, socket, sys
		connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
		connection.sendall(b"DEL n\r\n")
		connection.recv(99)
		for n in itertools.count(1):
			connection.sendall(b"INCR n\r\n")
			assert connection.recv(99) == b":%d\r\n" % n
			if n % 1000 == 0 and (os.path.exists("enough") or n == int(os.getenv("COUNT", 0))):
				break' "$port"
}

is_served() {
	run -0 count_up env COUNT=3000 "$@"
	[[ $output =~ local\ write:\ bypassed && $output =~ local\ read:\ bypassed ]]
}

shows() { bysyscall status --json -p "$1" | jq -e "$2"; }

@test "containers of different users, under Docker's kind of filter, share only a network" {
	start
	start_broker
	serve_redis "$CONTAIN" setpriv --reuid 1001 --regid 1001 --clear-groups --pdeathsig keep \
		"$CONFINE" docker "${LOCAL[@]}"
	eventually is_served "$CONTAIN" setpriv --reuid 1002 --regid 1002 --clear-groups \
		"$CONFINE" docker env PATH="$BUILD:/usr/bin" "${LOCAL[@]}"
	cli shutdown nosave
	wait "$server"
}

@test "each end says why it is not linked" {
	serve_redis env
	run -0 count_up env COUNT=3000 "${LOCAL[@]}"
	has "local write: asked the kernel: the other end does not have the mode"
}

@test "either end can be paused and resumed under load, and status shows it" {
	serve_redis "${LOCAL[@]}"
	count_up "${LOCAL[@]}" 3>&- &
	client=$!
	for pid in $server $client; do
		eventually shows "$pid" '.bypassed_per_second["local read"] > 0'
		for _ in {1..10}; do
			bysyscall pause "$pid"
			bysyscall resume "$pid"
		done
		bysyscall pause "$pid"
		eventually shows "$server" '.bypassed_per_second["local read"] == null'
		bysyscall resume "$pid"
	done
	eventually shows "$server" '.bypassed_per_second["local write"] > 0'
	touch enough
	wait "$client"
}

@test "compare times a running service, and leaves it linked" {
	serve_redis "${LOCAL[@]}"
	count_up "${LOCAL[@]}" 3>&- &
	client=$!
	eventually shows "$server" '.bypassed_per_second["local read"] > 0'
	run -0 bysyscall compare --rounds 6 -p "$server"
	has "socket write"
	eventually shows "$server" '.bypassed_per_second["local read"] > 0'
}

@test "redis goes on being served after a background save" {
	serve_redis "${LOCAL[@]}"
	count_up "${LOCAL[@]}" 3>&- &
	client=$!
	eventually shows "$server" '.bypassed_per_second["local read"] > 0'
	cli bgsave
	eventually test -s dump.rdb
	eventually shows "$server" '.bypassed_per_second["local read"] > 0'
	touch enough
	wait "$client"
}

@test "with no mode on, a server that forks for each connection has its calls counted" {
	LD_PRELOAD=$BUILD/libbysyscall-io.so python3 -c 'if True:
		import socketserver, sys
		class Counter(socketserver.BaseRequestHandler):
			def handle(self):
				n = 0
				while self.request.recv(99):
					self.request.sendall(b":%d\r\n" % n)
					n += 1
		socketserver.ForkingTCPServer(("127.0.0.1", int(sys.argv[1])), Counter).serve_forever()' "$port" 3>&- &
	server=$!
	eventually is_listening
	count_up env 3>&- &
	client=$!
	eventually shows "$server" '.passed_per_second["socket write"] > 0'
}

@test "the profiler names the other end, and estimates the gain" {
	serve_redis env
	bysyscall profile --json -o json redis-benchmark -h 127.0.0.1 -p "$port" -c 2 -n 5000 -t get
	jq -e --argjson pid "$server" '.local_peers | length == 1 and .[0].pid == $pid and .[0].name == "redis-server"' json
	jq -e '.advice[] | select(.mode == "local") | .cpu_share > 0.05 and (.command | contains("--io local"))' json
	run -0 bysyscall profile redis-benchmark -h 127.0.0.1 -p "$port" -c 2 -n 2000 -t get -q
	[[ $output =~ LOCAL\ PEER.*redis-server\ +$server ]]

	bysyscall profile --json -o json redis-benchmark -h 127.0.0.1 -p "$port" -k 0 -n 500 -t get
	jq -e '.local_peers == [] and all(.advice[]; .mode != "local")' json
}

@test "a Unix socket is profiled, and served" {
	serve_redis "${LOCAL[@]}" sh -c 'exec "$@" --unixsocket socket' sh
	eventually test -S socket
	bysyscall profile --json -o json redis-benchmark -s socket -c 2 -n 5000 -t get
	jq -e --argjson pid "$server" '.local_peers | length == 1 and .[0].pid == $pid' json
	jq -e 'any(.advice[]; .mode == "local")' json
	is_served_by_path() {
		run -0 "${LOCAL[@]}" redis-benchmark -s socket -c 2 -n 5000 -t get -q
		has "local read: bypassed"
	}
	eventually is_served_by_path
}

@test "TLS goes through a link" {
	needs nginx openssl
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out cert
	head -c 3000 /dev/urandom >file
	cat >nginx.conf <<-END
		daemon off; user root; pid pid; events {}
		http {
			access_log off; keepalive_requests 100000;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
			server { root $PWD; listen 127.0.0.1:$port ssl; ssl_certificate cert; ssl_certificate_key key; }
		}
	END
	"${LOCAL[@]}" nginx -p "$PWD" -c nginx.conf -e stderr 2>log 3>&- &
	server=$!
	eventually is_listening
	fetches() {
		run -0 "${LOCAL[@]}" python3 -c 'if True:
			import http.client, ssl, sys
			connection = http.client.HTTPSConnection("127.0.0.1", sys.argv[1], context=ssl._create_unverified_context())
			for _ in range(1000):
				connection.request("GET", "/file")
				assert connection.getresponse().read() == open("file", "rb").read()' "$port"
		has "local read: bypassed"
	}
	eventually fetches
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Real programs behave as they do natively.
# shellcheck disable=SC2016 # other languages' variables

load ../support/common

WATCH=$BUILD/tests/raw/fixtures/watch.so

setup_file() { start; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }

behaves() {
	needs "$1"
	expected=$("$@" 2>&1)
	[[ -n $expected ]]
	for options in --raw "--hook $WATCH" "--raw --strict --hook $WATCH"; do
		[[ $options != *strict* ]] || has_strict || continue
		# shellcheck disable=SC2086 # several words
		run -0 bysyscall run $options -- "$@"
		[[ $output == "$expected" ]]
	done
}

@test "python3" {
	behaves python3 -c '
import os, signal, ssl, subprocess, threading
signal.signal(signal.SIGALRM, lambda *_: print("alarm"))
signal.raise_signal(signal.SIGALRM)
thread = threading.Thread(target=print, args=[subprocess.check_output(["echo", "child"])])
thread.start()
thread.join()
print(os.readlink("/proc/self") == str(os.getpid()), len(os.listdir("/proc/self/fd")))'
}

@test "bash" {
	behaves bash -c 'trap "echo trapped" USR1; kill -USR1 $$; seq 1000 | sort -r | head -1
		sleep 10 & kill $!; wait $!; echo $? "$(env -i /bin/sh -c "exec env")"'
}

@test "busybox" {
	behaves busybox sh -c 'seq 100 | gzip | gunzip | md5sum; (exit 3); echo $?'
}

@test "node" {
	behaves node -e 'const { Worker } = require("worker_threads")
		new Worker("console.log(require(`child_process`).execSync(`echo child`) + ``)", { eval: true })'
}

@test "java" {
	cat >Main.java <<-'END'
		public class Main {
			public static void main(String[] arguments) throws Exception {
				int[] nothing = null;
				try { nothing[0]++; } catch (NullPointerException e) { System.out.println("null"); }
				System.gc();
				System.out.println(new ProcessBuilder("false").start().waitFor());
			}
		}
	END
	needs javac
	javac Main.java
	behaves java Main
}

@test "redis" {
	needs redis-server
	behaves sh -ec 'redis-server --port 0 --unixsocket socket --dbfilename $$.rdb >/dev/null &
		ask() { redis-cli -s socket "$@"; }
		await() { for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.05; done; false; }
		await ask ping
		ask set key value; ask bgsave
		await test -e $$.rdb
		ask get key; ask shutdown nosave; wait $!'
}

@test "a Go HTTP server, static and stripped" {
	needs go
	CGO_ENABLED=0 go build -ldflags=-s -o server "$SOURCE/tests/raw/fixtures/server.go"
	behaves ./server
	run -0 bysyscall run --raw --stats ./server
	# By way of syscall.Syscall, which has no long instruction to replace.
	[[ $output =~ getpid:\ bypassed\ [0-9]{5} ]]
}

@test "C++ unwinds from blocked calls" {
	needs c++
	c++ -O2 -fnon-call-exceptions -pthread -x c++ - <<-'END'
		#include <csignal>
		#include <cstdio>
		#include <pthread.h>
		#include <unistd.h>
		struct Guard { ~Guard() { puts("destroyed"); } };
		int main() {
			pthread_t thread;
			pthread_create(&thread, 0, [](void *) -> void * { Guard guard; for (;;) pause(); }, 0);
			signal(SIGALRM, [](int) { throw 42; });
			sigset_t alarm;
			sigemptyset(&alarm); sigaddset(&alarm, SIGALRM);
			sigprocmask(SIG_BLOCK, &alarm, 0);
			pthread_kill(pthread_self(), SIGALRM);
			sigemptyset(&alarm);
			try { Guard guard; sigsuspend(&alarm); } catch (int thrown) { printf("%d\n", thrown); }
			pthread_cancel(thread);
			pthread_join(thread, 0);
		}
	END
	behaves ./a.out
}

@test "OpenSSL's P-256 tables, which sit in its text, are intact" {
	needs openssl
	# Deriving a public key reads the tables.
	cat >derive.py <<-'END'
		import ctypes, hashlib
		ssl, pointer = ctypes.CDLL("libcrypto.so.3"), ctypes.c_void_p
		for name in "EC_GROUP_new_by_curve_name", "EC_POINT_new", "BN_bin2bn":
		    getattr(ssl, name).restype = type("Pointer", (pointer,), {})
		group = ssl.EC_GROUP_new_by_curve_name(415)
		point, key, keys = ssl.EC_POINT_new(group), ctypes.create_string_buffer(65), hashlib.sha256()
		for i in range(2000):
		    scalar = ssl.BN_bin2bn(hashlib.sha256(b"%d" % i).digest(), 32, None)
		    assert ssl.EC_POINT_mul(group, point, scalar, None, None, None)
		    assert ssl.EC_POINT_point2oct(group, point, 4, key, 65, None)
		    keys.update(key.raw)
		print(keys.hexdigest())
	END
	behaves python3 derive.py
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# --io read, under real programs.

load ../../support/common

setup_file() { start_with_files; }
setup() { cd "$BATS_TEST_TMPDIR" || return; }

@test "sqlite3 gets the same rows, and statistics show the reads" {
	needs sqlite3
	sqlite3 db 'create table t(id integer primary key, text);
		insert into t select value, hex(randomblob(50)) from generate_series(1, 50000)'
	query="pragma cache_size = 2; select hex(sha3(group_concat(text))) from generate_series(1, 50000)
		cross join t on id = 1 + value * 7919 % 50000"
	run -0 bysyscall run --stats --io ' Read,' sqlite3 db "$query"
	has "$(sqlite3 db "$query")"
	[[ $output =~ pread:\ bypassed\ [0-9]{5} ]]
}

@test "a JVM keeps its null checks, and survives a truncation" {
	needs java javac
	cat >Main.java <<-'END'
		import java.nio.ByteBuffer;
		public class Main {
			static int[] nothing;
			public static void main(String[] arguments) throws Exception {
				var file = new java.io.RandomAccessFile("data", "rw").getChannel();
				var buffer = ByteBuffer.allocateDirect(100);
				long bytes = 0, nulls = 0;
				file.write(ByteBuffer.allocate(100000));
				for (int i = 0; i < 60000; i++) {
					if (i == 50000) file.truncate(1050);
					bytes += file.read(buffer.clear(), 1000);
					try { nothing[0]++; } catch (NullPointerException e) { nulls++; }
				}
				System.out.println(bytes + " " + nulls);
			}
		}
	END
	javac Main.java
	run -0 bysyscall run --stats --io read java Main
	has "5500000 60000"
	has "pread: bypassed"
}

@test "a program that ignores SIGBUS is told why its reads go to the kernel" {
	head -c 9000 /dev/zero >file
	run -0 bysyscall run --stats --io read python3 -c 'if True:
		import os, signal
		fd = os.open("file", os.O_RDONLY)
		for _ in range(5000): os.pread(fd, 1, 0)
		signal.signal(signal.SIGBUS, signal.SIG_IGN)
		assert os.pread(fd, 1, 0) == b"\0"'
	has "the program has taken over SIGBUS or SIGSEGV"
}

@test "mistakes are named" {
	run -2 bysyscall run --io raed true
	refused "'raed'"
	run -0 bysyscall run --io read, udp printenv BYSYSCALL_IO
	[[ $output == read,udp ]]
	run -0 env BYSYSCALL_MAP_LIMIT=lots bysyscall run --stats --io read true
	has "BYSYSCALL_MAP_LIMIT is not a size"
}

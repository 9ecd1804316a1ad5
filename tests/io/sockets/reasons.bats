#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Each reason for standing aside has one cause, and says whether more load would do it.

load ../../support/common

# Runs a loop over one connection, after the statement in $1. The statement in $2 writes.
reason_for() {
	run -0 bysyscall run --stats --io batch /usr/bin/python3 -c "
import ctypes, os, select, socket, subprocess, threading
listener = socket.create_server(('127.0.0.1', 0))
peer = socket.create_connection(listener.getsockname())
ours = listener.accept()[0]
ours.setblocking(False)
$1
for _ in range(100):
    select.select([], [ours], [])
    ${2:-ours.send(b'x')}"
	output=$(grep 'socket write: asked the kernel' <<<"$output" | tail -1)
}

is_lasting() { has "$1" && ! has "would do it"; }

@test "a light load is told from what never will be served" {
	[[ -z $CHECKED ]] || skip "no load is too light for that build"
	reason_for ''
	has "the load is too light to batch; more load would do it"
	reason_for 'ours.setblocking(True)'
	is_lasting "its sockets are blocking"
	reason_for 'ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 2)'
	is_lasting "has an option"
	reason_for 'os.dup(ours.fileno())'
	is_lasting "a way that cannot be followed"
	reason_for 'subprocess.run("/bin/true", env={})'
	is_lasting "was open when it ran another program"
	reason_for 'ctypes.CDLL("libc.so.6").send'
	is_lasting "by dlsym()"
	reason_for '' 'ours.send(b"x"); other = threading.Thread(target=ours.send, args=[b"x"]); other.start(); other.join()'
	is_lasting "used by several threads"
}

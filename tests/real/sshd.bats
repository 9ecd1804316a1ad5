#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154 # real.bash sets $stderr
# OpenSSH's server. Before a login, a child of it chroots, drops root and installs a filter that
# kills. After the login, another becomes the user.

load real

SERVER=$PROGRAMS/openssh-server

# The users and the keys exist only in this file's mount namespace.
setup_file() {
	export KEYS=$TMPDIR/keys
	mkdir -m 755 /run/sshd "$KEYS"
	ssh-keygen -q -t ed25519 -N '' -f "$KEYS/host"
	ssh-keygen -q -t ed25519 -N '' -f "$KEYS/user"
	chmod 644 "$KEYS/user.pub"
	echo "127.0.0.1 $(cat "$KEYS/host.pub")" >"$KEYS/known_hosts"
	install -m 644 /dev/stdin "$TMPDIR/passwd" <<-END
		root:*:0:0::/:/bin/sh
		sshd:*:64001:65534::/run/sshd:/usr/sbin/nologin
		visitor:*:64002:65534::/:/bin/sh
	END
	mount --bind "$TMPDIR/passwd" /etc/passwd
}

# Leaves its pid in $server. sshd empties the environment of a session, so SetEnv refills it.
start_sshd() {
	cat >config <<-END
		ListenAddress 127.0.0.1
		HostKey $KEYS/host
		AuthorizedKeysFile $KEYS/user.pub
		AuthenticationMethods publickey
		StrictModes no
		UsePAM no
		PidFile none
		LogLevel DEBUG3
		SetEnv ${ENV[*]:1}
	END
	# Since OpenSSH 9.8, these parts are programs of their own.
	for part in Session Auth; do
		program=$SERVER/usr/lib/openssh/sshd-${part,}
		[[ ! -e $program ]] || echo "Sshd${part}Path $program" >>config
	done
	# A pipe, as under systemd. The sandbox sets RLIMIT_FSIZE to 0, so a write to a file would kill.
	"${OFFLINE[@]}" "${ENV[@]}" "$SERVER/usr/sbin/sshd" -D -f config -E "$PWD/log" 2> >(cat >reports) &
	server=$!
	eventually grep -qs "Server listening" log
}

# Logs in twice. The client has the library too.
log_in() {
	local status=0

	start_sshd || status=$?
	for command in "id -u && $PROGRAMS/ids fork" "$PROGRAMS/ids threads"; do
		offline "${ENV[@]}" ssh -F none -i "$KEYS/user" -o BatchMode=yes -o IdentityAgent=none \
			-o UserKnownHostsFile="$KEYS/known_hosts" visitor@127.0.0.1 "$command" || status=$?
	done
	echo "sandboxes: $(grep -c 'attaching seccomp filter program' log)"
	has_library "$server" && echo "the server has the library" >&2
	kill "$server"
	wait "$server"
	((!status)) || tail -n 40 log >&2
	return $status
}

logs_in() {
	[[ -x $SERVER/usr/sbin/sshd ]] || skip "sshd is not unpacked; run 'make real-programs'"
	same_as_native log_in
	[[ ${lines[0]} == 64002 && ${lines[-1]} == "sandboxes: 2" && $output != *WRONG* ]]
	[[ $stderr == *"the server has the library"* ]]
}

@test "a login runs its command, with a daemon" {
	with_daemon
	logs_in
}

@test "a login runs its command, with no daemon" {
	logs_in
}

# The sandboxed child reports too, when it exits.
@test "a login is served, and BYSYSCALL_LOG=info does not disturb the sandbox" {
	with_daemon
	LOG=info logs_in
	grep -qE 'getpid: bypassed [0-9]{4}' <<<"$stderr"
}

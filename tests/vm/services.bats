#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debian's services, set up with the very blocks of docs/guide.md.

load ../support/common

setup() {
	[[ -n $IN_GUEST ]] || skip "this changes the whole machine"
	systemctl start bysyscall
}

teardown() {
	journalctl --no-pager -n 15
	[[ -z $client ]] || kill "$client"
}

# Usage: recipe HEADING LANGUAGE
recipe() { sed -n "/^### $1/,\$p" "$SOURCE/docs/guide.md" | sed "0,/^\`\`\`$2/d" | sed '/^```/Q'; }

# Usage: drop_in HEADING UNIT
drop_in() {
	recipe "$1" ini | install -D -m 644 /dev/stdin "/etc/systemd/system/$2.service.d/override.conf"
	systemctl daemon-reload
	systemctl restart "$2"
}

keep_running() {
	(while :; do "$@" >/dev/null 2>&1 || sleep 1; done) 3>&- &
	client=$!
}

# Usage: shows UNIT CONDITION
shows() {
	bysyscall status --json -p "$(systemctl show -P MainPID "$1")" |
		jq -e "(.processes | all(.loaded and .problems == [])) and ($2)"
}

has_new_master() { [[ $(systemctl show -P MainPID nginx) != "$1" ]]; }

@test "nginx, through a reload and an upgrade of its binary" {
	local served='.processes[1].modes == ["coalesce", "batch"] and .bypassed_per_second.cork > 0'
	recipe nginx nginx >/etc/nginx/modules-enabled/bysyscall.conf
	drop_in nginx nginx
	keep_running curl --fail 'http://127.0.0.1/?[1-500]'
	eventually shows nginx "$served"
	systemctl reload nginx
	eventually shows nginx "$served"
	old=$(systemctl show -P MainPID nginx)
	invoke-rc.d nginx upgrade
	eventually has_new_master "$old"
	eventually shows nginx "$served"
}

@test "redis, through a restart and the daemon's reload" {
	local served='.processes[0].modes == ["batch"] and .bypassed_per_second.getpid > 0'
	drop_in redis redis-server
	keep_running redis-cli -r 500 info server
	eventually shows redis-server "$served"
	systemctl reload-or-restart redis-server
	systemctl reload bysyscall
	eventually shows redis-server "$served"
}

@test "haproxy, through a reload" {
	local served='.processes[1].modes == ["batch"] and .passed_per_second["socket write"] > 0'
	sed -i '/^global/a insecure-fork-wanted' /etc/haproxy/haproxy.cfg
	printf '%s\n' 'listen test' 'bind 127.0.0.1:8080' 'server nginx 127.0.0.1:80' >>/etc/haproxy/haproxy.cfg
	drop_in haproxy haproxy
	keep_running curl --fail 'http://127.0.0.1:8080/?[1-500]'
	eventually shows haproxy "$served"
	systemctl reload haproxy
	eventually shows haproxy "$served"
}

@test "PostgreSQL, through a reload" {
	cluster=postgresql@$(ls /etc/postgresql)-main
	recipe PostgreSQL conf >>/etc/postgresql/"$(ls /etc/postgresql)"/main/environment
	systemctl restart "$cluster"
	shows "$cluster" '.processes | length > 3'
	systemctl reload "$cluster"
	[[ $(setpriv --reuid postgres psql -Atc 'select 6 * 7') == 42 ]]
	shows "$cluster" '.processes | length > 3'
}

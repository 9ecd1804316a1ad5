#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Debian's services, from a fresh install of the deb to its removal. Emulation decides what gains,
# so these check that what tune reports is what holds.

load ../support/common

# shellcheck disable=SC2016 # JavaScript's quotes
NODE_UNIT='[Service]
DynamicUser=yes
Environment=LD_PRELOAD=libjemalloc.so.2
ExecStart=/usr/bin/node -e "require(`http`).createServer((_, r) => r.end(`ok`)).listen(8000, `127.0.0.1`)"'

configuration() { find /etc/{systemd/system,nginx,postgresql} -type f -exec md5sum {} + | sort; }

setup_file() {
	[[ -n $IN_GUEST ]] || return 0
	echo "$NODE_UNIT" >/etc/systemd/system/app.service
	# shellcheck disable=SC2016 # nginx's variable
	printf '%s\n' 'server { listen 127.0.0.1:8080; root /var/www/html; access_log off;' \
		'location / { try_files /a /b /c /d /e /f /index.nginx-debian.html =404; }' \
		'location ~ \.php$ { include fastcgi.conf; fastcgi_pass unix:/run/php/php-fpm.sock; } }' >/etc/nginx/conf.d/test.conf
	# shellcheck disable=SC2016 # PHP's variable
	echo '<?php for ($i = 0; $i < 300; $i++) file_exists("/var/www" . str_repeat("/a", 20) . "/none");' >/var/www/html/test.php
	mkdir -p "/var/www$(printf '/a%.0s' {1..20})"
	configuration >/configuration
	dpkg -i "$SOURCE"/bysyscall_*.deb
	systemctl reload nginx
}

setup() {
	[[ -n $IN_GUEST ]] || skip "this changes the whole machine"
	PHP=$(basename /lib/systemd/system/php*-fpm.service)
	CLUSTER=postgresql@$(ls /etc/postgresql)-main.service
}

teardown() {
	journalctl --no-pager -n 10
	[[ -z $client ]] || kill -- "-$client"
}

keep_running() {
	# shellcheck disable=SC2016 # the inner shell's
	setsid sh -c 'while :; do "$@" || sleep 1; done' sh "$@" >/dev/null 2>&1 3>&- &
	client=$!
}

main_pid() { systemctl show -P MainPID "$1"; }
has_new_master() { [[ $(main_pid nginx) != "$1" ]]; }
has_paths() { [[ $(status_of '.call_groups | index("paths")') != null ]]; }

# Usage: shows UNIT CONDITION
shows() {
	bysyscall status --json -p "$(main_pid "$1")" | jq -e "(.processes | all(.loaded and .problems == [])) and ($2)"
}

# Usage: tune UNIT OPTION...   What it has kept must be on, and recorded.
tune() {
	local pid
	pid=$(main_pid "$1")
	bysyscall tune --json --rounds 10 "$@" >/report
	jq -c '.unit, (.modes[] | [.mode, .verdict, .reason // .cpu.ratio])' /report | sed 's/^/# /' >&3
	[[ $(main_pid "$1") == "$pid" ]]
	shows "$1" "all(.processes[]; .modes == $(jq -c .kept /report))"
	[[ $(status_of ".enabled[] | select(.unit == \"$1\").modes | tojson") == "$(jq -c .kept /report)" ]]
}

@test "php-fpm: the profile's own command enables it, and proves a gain that outlasts a reload" {
	keep_running wrk -t1 -c2 -d600 http://127.0.0.1:8080/test.php
	is_first() { bysyscall profile --json -d 20 >/report && jq -e ".targets[0] | .name == \"$PHP\" and .mode == \"paths\"" /report; }
	eventually is_first
	run -0 sh -c "$(jq -r '.targets[0].command' /report | sed 's/sudo //g; s/ tune / tune --rounds 10 /')"
	printf '# %s\n' "${lines[@]}" | grep -v round >&3
	has "kept: paths"
	systemctl reload "$PHP"
	eventually shows "$PHP" '.bypassed_per_second["path lookup"] > 0'
	systemctl restart bysyscall
	systemctl restart "$PHP"
	eventually shows "$PHP" '.bypassed_per_second["path lookup"] > 0'
}

@test "php-fpm stays paused through its reload" {
	keep_running wrk -t1 -c2 -d600 http://127.0.0.1:8080/test.php
	bysyscall pause "$PHP"
	workers=$(pgrep -P "$(main_pid "$PHP")")
	systemctl reload "$PHP"
	has_new_workers() { pgrep -P "$(main_pid "$PHP")" | grep -qvFx "$workers"; }
	eventually has_new_workers
	eventually shows "$PHP" 'all(.processes[]; .paused) and .passed_per_second["path lookup"] > 0 and .bypassed_per_second == {}'
	bysyscall resume --all
	eventually shows "$PHP" '.bypassed_per_second["path lookup"] > 0'
}

@test "nginx is tuned, and keeps the library through a reload and an upgrade of its binary" {
	bysyscall enable --now nginx
	keep_running wrk -t1 -c16 -d600 http://127.0.0.1:8080/
	eventually shows nginx '.passed_per_second["socket write"] > 0'
	tune nginx.service --io paths,coalesce
	jq -e 'all(.modes[]; .cpu.ratio > 0)' /report
	systemctl reload nginx
	old=$(main_pid nginx)
	invoke-rc.d nginx upgrade
	eventually has_new_master "$old"
	eventually shows nginx "all(.processes[]; .modes == $(jq -c .kept /report))"
}

@test "redis, which is hardened and has an alias, is served through the broker" {
	bysyscall enable --now redis
	keep_running bysyscall run --io local -- redis-benchmark -c 8 -n 10000000 -t get
	eventually shows redis-server '.passed_per_second["socket write"] > 0'
	run -0 bysyscall tune --io local redis
	has AF_NETLINK
	printf '%s\n' '[Service]' RestrictAddressFamilies=AF_NETLINK >/run/netlink.conf
	install -D -m 644 /run/netlink.conf /run/systemd/system/redis-server.service.d/netlink.conf
	systemctl daemon-reload
	kill -- "-$client"
	systemctl restart redis-server
	keep_running bysyscall run --io local -- redis-benchmark -c 1 -n 10000000 -t get
	eventually shows redis-server '.passed_per_second["socket write"] > 0'
	tune redis-server.service --io local
	jq -e 'all(.modes[]; .cpu.ratio > 0)' /report
}

@test "PostgreSQL gets the library through pg_ctlcluster" {
	bysyscall enable --now postgresql
	echo 'select 1' >/tmp/query
	keep_running setpriv --reuid postgres bysyscall run --io local -- pgbench -n -c 1 -T 600 -f /tmp/query postgres
	eventually shows "$CLUSTER" '.passed_per_second["socket write"] > 0'
	tune "$CLUSTER" --io local
	jq -e '.modes[0].cpu.ratio > 0' /report
	systemctl restart "$CLUSTER"
	eventually shows "$CLUSTER" "all(.processes[]; .modes == $(jq -c .kept /report))"
}

@test "a Node service keeps its own preload" {
	bysyscall enable --now app
	grep -q libjemalloc "/proc/$(main_pid app)/maps"
	keep_running wrk -t1 -c16 -d600 http://127.0.0.1:8000/
	eventually shows app '.passed_per_second["socket write"] > 20'
	tune app.service --io batch
}

@test "a service that fails with the library is put back" {
	# shellcheck disable=SC2016 # the service's shell expands it
	printf '%s\n' '[Service]' 'Restart=always' 'ExecStart=/bin/sh -c "test -z $$LD_PRELOAD && exec sleep 1000"' >/run/systemd/system/picky.service
	systemctl start picky
	run -1 bysyscall enable --now picky
	has "everything is back as it was"
	systemctl is-active picky
	[[ -z $(systemctl show -P DropInPaths picky) ]]
}

@test "disable drops the group that nobody needs, and removing the package disables the rest" {
	has_paths
	bysyscall disable "$PHP" nginx
	run ! has_paths
	dpkg -r bysyscall
	diff <(configuration) /configuration
	systemctl restart redis-server
	run ! grep libbysyscall "/proc/$(main_pid redis-server)/environ"
}

#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# enable and disable, against a stand-in for systemd.

load ../support/common
load ../support/units

IO=$BUILD/libbysyscall-io.so

setup() {
	prepare_units
	define web "Command=$FIXTURES/busy"
}

teardown() {
	end_units
	bysyscall stop >/dev/null
}

@test "enable writes a drop-in, says so and restarts nothing, and disable undoes exactly that" {
	before=$(configuration)
	run -0 bysyscall enable ' web,' --io Coalesce, batch
	has "wrote $DROP_IN"
	has "loses what it has queued"
	grep -x "After=bysyscall.service bysyscall-broker.service" "$DROP_IN"
	grep -x "Environment=LD_PRELOAD=$IO" "$DROP_IN"
	grep -x "Environment=BYSYSCALL_IO=coalesce,batch" "$DROP_IN"
	[[ $(tail -1 <(grep -v ^show "$UNITS/log")) == daemon-reload && ! -e $UNITS/web.service.pid ]]
	[[ $(status_of '.enabled | tojson') == '[{"unit":"web.service","modes":["coalesce","batch"]}]' ]]
	run -3 bysyscall status
	has "enabled:   web.service, with --io coalesce,batch"
	run -0 bysyscall disable web
	has "removed $DROP_IN"
	[[ $(configuration) == "$before" ]]
	run -0 bysyscall disable web
	has "web.service is not enabled"
}

@test "a second enable keeps the modes unless it names others" {
	bysyscall enable web --io udp
	run -0 bysyscall enable web
	[[ $output != *"$DROP_IN"* ]]
	grep -x "Environment=BYSYSCALL_IO=udp" "$DROP_IN"
	bysyscall enable web --io None
	grep -x "Environment=BYSYSCALL_IO=" "$DROP_IN"
}

@test "the unit's own LD_PRELOAD stays first, and as text" {
	# shellcheck disable=SC2016 # the loader's variable
	define web 'Environment="NOTE=a \" LD_PRELOAD=wrong.so" "LD_PRELOAD=/a/\$LIB/50%.so /usr/lib64/libbysyscall.so" BYSYSCALL_IO=udp'
	bysyscall enable web
	grep -Fx "Environment=LD_PRELOAD=/a/\$LIB/50%%.so:$IO" "$DROP_IN"
	grep -x "Environment=BYSYSCALL_IO=udp" "$DROP_IN"
	define web Environment=LD_PRELOAD=later.so
	bysyscall enable web
	grep -x "Environment=LD_PRELOAD=later.so:$IO" "$DROP_IN"
}

@test "an environment file, which would override the drop-in, is answered by another" {
	printf '%s\n' '#LD_PRELOAD=no.so' 'LD_PRELOAD="jemalloc.so"' >"$BATS_TEST_TMPDIR/default"
	define web "EnvironmentFile=$BATS_TEST_TMPDIR/default"
	before=$(configuration)
	bysyscall enable web
	grep -x "LD_PRELOAD='jemalloc.so:$IO'" "$(sed -n 's/^EnvironmentFile=//p' "$DROP_IN")"
	bysyscall disable --all
	[[ $(configuration) == "$before" ]]
}

@test "PostgreSQL's clusters and nginx get their own files, which go again" {
	install -D -o 65534 -m 640 /dev/stdin /etc/postgresql/15/main/environment <<<"LD_PRELOAD = 'own.so' # why"
	mkdir -p /etc/nginx/modules-enabled
	define postgresql Type=oneshot 'ConsistsOf=postgresql@15-main.service'
	define postgresql@15-main
	define nginx 'ExecStart={ path=/usr/sbin/nginx ; argv[]=/usr/sbin/nginx }'
	define proxy Id=nginx.service
	before=$(configuration)
	bysyscall enable postgresql proxy --io local
	bysyscall enable postgresql
	[[ $(status_of '[.enabled[].unit] | join(" ")') == "nginx.service postgresql@15-main.service" ]]
	[[ $(grep -c "^LD_PRELOAD='own.so:$IO'\|^BYSYSCALL_IO='local'" /etc/postgresql/15/main/environment) == 2 ]]
	grep -x 'env LD_PRELOAD;' /etc/nginx/modules-enabled/*.conf
	bysyscall disable postgresql proxy
	[[ $(configuration) == "$before" ]]
}

@test "a link in a service's own folder is not written through" {
	mkdir -p /etc/postgresql/15/main
	ln -s /etc/passwd /etc/postgresql/15/main/environment
	define postgresql@15-main
	before=$(configuration)
	run -1 bysyscall enable web postgresql@15-main
	has "is not a plain file"
	[[ $(configuration) == "$before" ]]
}

@test "the daemon has a mode's group through every start, until the last unit that needs it goes" {
	needs_paths
	define other
	run -0 bysyscall enable web other --io paths
	has "now has the paths group"
	bysyscall stop
	start
	has_group paths
	bysyscall disable web
	has_group paths
	run -0 bysyscall disable other
	has "has dropped the paths group"
	run ! has_group paths
	run -0 start
	has "already running"
}

@test "a group that the operator has named stays" {
	start_with_files
	bysyscall enable web --io read
	bysyscall disable web
	has_group files
}

@test "--now restarts the service and finds it served, and disable turns its modes off at once" {
	start
	run -0 bysyscall enable --now web --io udp
	has "it is up, with 1 of 1 processes served"
	modes() { bysyscall status --json -p "$(pid_of web)" | jq -c '.processes[0].modes'; }
	[[ $(modes) == '["udp"]' ]]
	bysyscall disable web
	[[ $(modes) == '[]' ]]
}

@test "--now puts everything back if the service does not stay up" {
	needs_paths
	# shellcheck disable=SC2016 # the service's shell expands it
	define web 'Command=sleep "$([ -n "$LD_PRELOAD" ] && echo 0.5 || echo 100)"' 'RequiredBy=app.service idle.service'
	define app 'Command=sleep 100' RequiredBy=proxy.service
	define proxy 'Command=sleep 100'
	systemctl start -- web.service app.service proxy.service
	before=$(configuration)
	run -1 bysyscall enable --now web --io paths
	has "did not stay up"
	has "everything is back as it was"
	[[ $(configuration) == "$before" && $(systemctl show --value -p ActiveState web.service) == active ]]
	[[ $(systemctl show --value -p ActiveState proxy.service) == active && ! -e $UNITS/idle.service.pid ]]
	run ! grep libbysyscall "/proc/$(pid_of web)/maps"
	run ! has_group paths
}

@test "--now puts everything back if the service is not served, and says why" {
	run -1 bysyscall enable --now web
	has "web.service is not served: no daemon"
	[[ ! -e $DROP_IN && $(systemctl show --value -p ActiveState web.service) == inactive ]]
}

@test "it refuses what it cannot enable, and changes nothing" {
	define early DefaultDependencies=no
	define rooted RootDirectory=/srv
	for refusal in '1 nonesuch there is no service' '1 early too early' '1 rooted a root of its own' \
		'2 ../web not the name of a unit' '2 getty@ is a template' '2 , name a unit'; do
		read -r expected unit cause <<<"$refusal"
		run "-$expected" bysyscall enable "$unit"
		refused "$cause"
	done
	run -1 as_user bysyscall enable web
	refused "needs root"
	[[ -z $(ls /etc/systemd/system) ]]
}

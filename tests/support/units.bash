# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the tests use these
# Units of a stand-in for systemd, with an /etc that only this sandbox sees.

DROP_IN=/etc/systemd/system/web.service.d/zz-bysyscall.conf

prepare_units() {
	export UNITS=$BATS_TEST_TMPDIR/units PATH=$BATS_TEST_TMPDIR/bin:$PATH
	install -D "$SOURCE/tests/support/systemctl" "$BATS_TEST_TMPDIR/bin/systemctl"
	mkdir -p "$UNITS" "$BATS_TEST_TMPDIR"/{upper,work}
	mount -t overlay -o "lowerdir=/etc,upperdir=$BATS_TEST_TMPDIR/upper,workdir=$BATS_TEST_TMPDIR/work" overlay /etc ||
		skip "no overlayfs"
	has_own_etc=1
	rm -rf /etc/systemd/system /etc/nginx /etc/postgresql
	mkdir -p /etc/systemd/system
}

end_units() {
	for file in "$UNITS"/*.pid; do [[ ! -e $file ]] || systemctl stop "$(basename "$file" .pid)"; done
	[[ -z ${has_own_etc-} ]] || umount -l /etc
}

# Usage: define NAME PROPERTY=VALUE...
define() { printf '%s\n' "${@:2}" >"$UNITS/$1.service"; }
pid_of() { cat "$UNITS/$1.service.pid"; }
configuration() { find /etc/{systemd/system,nginx,postgresql} -printf '%p %m %u\n' -type f -exec cat {} \; 2>/dev/null || true; }
has_group() { bysyscall status --json | jq -e --arg group "$1" '.call_groups | index($group)'; }
needs_paths() { { start --calls paths && start; } >/dev/null 2>&1 || skip "the paths group needs Linux 6.14"; }

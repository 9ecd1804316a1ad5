# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # the tests use these

CONFINE=$FIXTURES/confine
CONTAIN=$SOURCE/tests/support/contain
BROKER_DIR=/run/bysyscall-broker

has_left_root() { ! grep -q '^Uid:\s*0\s' "/proc/$1/status"; }

start_broker() {
	bysyscall broker 3>&- &
	broker=$!
	eventually has_left_root "$broker"
}

stop_broker() {
	[[ -z ${broker-} ]] || { kill -CONT "$broker" && kill "$broker" && wait "$broker"; } || true
	broker=
}

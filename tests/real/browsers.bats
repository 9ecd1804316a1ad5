#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2154 # real.bash sets $work and $stderr
# Browsers with their sandboxes on, which takes an ordinary user. They clone into new namespaces
# without libc's fork, chroot from a task with a blank TLS block, and install filters that trap.

load real

RENDERED="rendered with 100 different draws"

# Each of these two takes more options, and prints the page's console somewhere in its output.
chromium() {
	offline "${AS_USER[@]}" "${ENV[@]}" chromium --headless --disable-gpu --no-first-run \
		--disable-background-networking --enable-logging=stderr --window-size=400,300 \
		--user-data-dir="$PWD/profile" "$@" "file://$work/page.html"
}

firefox-esr() {
	install -d -o 65534 profile
	echo 'user_pref("devtools.console.stdout.content", true);' >profile/user.js
	offline "${AS_USER[@]}" "${ENV[@]}" firefox-esr --headless --no-remote --window-size=400,300 \
		--profile "$PWD/profile" "$@" "file://$work/page.html"
}

use() {
	type -P "$1" >/dev/null || skip "$1 is not installed"
	install -m 644 "$BATS_TEST_DIRNAME/page.html" "$work"
}

take_screenshot() {
	"$1" --screenshot="$PWD/page.png" >&2 && sha256sum page.png
}

renders_the_same() {
	use "$1"
	same_as_native take_screenshot "$1"
	[[ $stderr == *"$RENDERED"* ]]
}

# A process that has a filter and a user namespace of its own, and whose command line has this word.
find_sandboxed() {
	for sandboxed in $(descendants "$job"); do
		grep -qsa -- "$1" "/proc/$sandboxed/cmdline" && has_filter "$sandboxed" &&
			[[ ! /proc/$sandboxed/ns/user -ef /proc/self/ns/user ]] && return
	done
	false
}

descendants() {
	local child
	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

# Usage: is_served_and_sandboxed BROWSER WORD. The word is on the command line of a page's process.
is_served_and_sandboxed() {
	use "$1"
	with_daemon
	prepare preloaded
	"$1" </dev/null >log 2>&1 3>&- &
	job=$!
	eventually has_rendered_or_ended
	cat log
	grep -q "$RENDERED" log
	eventually find_sandboxed "$2"
	has_library "$sandboxed"
	# The job is a subshell, whose child is timeout.
	holds_slot "$(pgrep -P "$(pgrep -P "$job")")"
}

has_rendered_or_ended() { grep -q "$RENDERED" log || [[ ! -e /proc/$job ]]; }

@test "Chromium renders a page as it does natively, with a daemon" {
	with_daemon
	renders_the_same chromium
}

@test "Chromium renders a page as it does natively, with no daemon" {
	renders_the_same chromium
}

@test "Chromium is served, and its renderer has both the library and its sandbox" {
	is_served_and_sandboxed chromium --type=renderer
}

@test "Firefox renders a page as it does natively, with a daemon" {
	with_daemon
	renders_the_same firefox-esr
}

@test "Firefox renders a page as it does natively, with no daemon" {
	renders_the_same firefox-esr
}

@test "Firefox is served, and its content process has both the library and its sandbox" {
	is_served_and_sandboxed firefox-esr -contentproc
}

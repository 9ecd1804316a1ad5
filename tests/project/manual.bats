#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The manual stays short and whole, and the packaging says what it must.

load ../support/common

setup() {
	[[ -e $SOURCE/README.md ]] || skip "the sources are not here"
	cd "$SOURCE" || return
}

anchors_of() { sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' a-z- | tr -cd 'a-z0-9\n-'; }

@test "the manual, with the man pages, is under 18,000 words" {
	(($(cat ./*.md docs/*.md docs/*.[78] | LC_ALL=C.UTF-8 wc -w) < 18000))
}

@test "every link leads to a file, and to a heading in it" {
	checked=0
	for page in ./*.md docs/*.md; do
		while IFS='#' read -r file anchor; do
			echo "$page: $file#$anchor"
			target=${page%/*}/${file:-${page##*/}}
			[[ -e $target ]]
			[[ -z $anchor ]] || anchors_of "$target" | grep -x -- "$anchor"
			checked=$((checked + 1))
		done < <(grep -oP '\]\(\K[^)]+' "$page")
	done
	((checked > 40))
}

@test "the man page has each of the libraries' variables" {
	mapfile -t names < <(sed -n 's/^\tX(\([A-Z_]*\),.*/\1/p' common/variables.h)
	((${#names[@]} > 5))
	for name in "${names[@]}"; do grep "^\.B.* BYSYSCALL_$name=" docs/libbysyscall.7; done
}

@test "the SELinux module labels each path in /run under both of its names" {
	labels() { sed -n "s,^(filecon \"$1/,,p" packaging/selinux/bysyscall.cil; }
	[[ -n $(labels /run) && $(labels /run) == "$(labels /var/run)" ]]
}

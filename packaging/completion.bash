# SPDX-License-Identifier: MIT
# shellcheck shell=bash

_bysyscall() {
	local current=$2 previous=$3 words='--help' prefix='' first=2

	case ${COMP_WORDS[1]} in
	run | profile)
		while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} == -* ]]; do
			[[ ${COMP_WORDS[first]} =~ ^(--io|--hook|-[dop])$ ]] && first=$((first + 1))
			first=$((first + 1))
		done
		if ((first <= COMP_CWORD)) && [[ ${COMP_WORDS[first]} != -* ]]; then
			_command_offset "$first"
			return
		fi
		[[ ${COMP_WORDS[1]} == run ]] && words+=' --io --raw --hook --strict --stats' ||
			words+=' --json -o -p -d'
		;;
	status) words+=' --json' ;;
	stop) ;;
	*) words+=' --calls --group --hooks --slots --version' ;;
	esac
	((COMP_CWORD > 1)) || words+=' start stop status run profile'

	case $previous in
	--calls) words='pid creds cputime files' prefix=${current%"${current##*,}"} ;;
	--group) words=$(compgen -g) ;;
	--hooks) words='auto fentry tracepoint' ;;
	--io) words='read coalesce batch udp packets' prefix=${current%"${current##*,}"} ;;
	--hook | -o) words=$(compgen -f -- "$current") ;;
	--slots | -d | -p) words='' ;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$words" -- "${current#"$prefix"}")
}

complete -F _bysyscall bysyscall

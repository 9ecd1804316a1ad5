# SPDX-License-Identifier: MIT
# shellcheck shell=bash

_bysyscall() {
	local current=$2 previous=$3 words='--help' prefix='' first=2

	case ${COMP_WORDS[1]} in
	run)
		while ((first < COMP_CWORD)) && [[ ${COMP_WORDS[first]} == -* ]]; do
			first=$((first + 1))
		done
		if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[first]} != -* ]]; then
			_command_offset "$first"
			return
		fi
		words+=' --stats'
		;;
	status) words+=' --json' ;;
	stop) ;;
	*) words+=' --calls --group --hooks --slots --version' ;;
	esac
	((COMP_CWORD > 1)) || words+=' start stop status run'

	case $previous in
	--calls) words='pid creds cputime files' prefix=${current%"${current##*,}"} ;;
	--group) words=$(compgen -g) ;;
	--hooks) words='auto fentry tracepoint' ;;
	--slots) words='' ;;
	esac
	mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$words" -- "${current#"$prefix"}")
}

complete -F _bysyscall bysyscall

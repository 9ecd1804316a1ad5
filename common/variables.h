/* SPDX-License-Identifier: MIT */
/*
 * The environment variables. A row of the libraries' gives its name, the function in core/options.c
 * that takes its value, and what to say if that cannot.
 */
#ifndef BYSYSCALL_VARIABLES_H
#define BYSYSCALL_VARIABLES_H

#define VARIABLE(name) "BYSYSCALL_" #name
#define SEE_MANUAL "; see libbysyscall(7)"
#define LOG_MISTAKE VARIABLE(LOG) " is neither info nor off" SEE_MANUAL

/* clang-format off */
#define FOR_EACH_VARIABLE(X) \
	X(CALLS,	take_calls,	MISTAKE_CALLS,	VARIABLE(CALLS) " names an unknown group" SEE_MANUAL) \
	X(ENROL,	take_enrol,	MISTAKE_ENROL,	VARIABLE(ENROL) " is neither hot nor first" SEE_MANUAL) \
	X(LOG,		take_log,	MISTAKE_LOG,	LOG_MISTAKE) \
	X(MAP_LIMIT,	take_map_limit,	MISTAKE_MODES,	VARIABLE(MAP_LIMIT) " is not a size such as 512M") \
	X(IO,		take_modes,	MISTAKE_MODES,	VARIABLE(IO) " names an unknown mode" SEE_MANUAL) \
	X(SECCOMP,	take_seccomp,	MISTAKE_OTHER, VARIABLE(SECCOMP) " is not allow" SEE_MANUAL)
/* clang-format on */

/* The command's. */
#define VARIABLE_DEBUG VARIABLE(DEBUG)

#endif

// SPDX-License-Identifier: MIT
/* What the modes share in a build with CHECKED. No other build calls it. */
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "abi/sample_life.h"
#include "check_marks.h"
#include "io.h"

#define MOST_TRIES 1000

void check_begin(void)
{
	sys(SYS_getpid, CHECK_BEGINS);
}

void check_end(void)
{
	sys(SYS_getpid, CHECK_ENDS);
}

static void say(const char *text)
{
	sys(SYS_write, STDERR_FILENO, text, strlen(text));
}

void check_mismatch(unsigned int tries, const char *what)
{
	if (tries < MOST_TRIES) {
		sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
		return;
	}
	say("bysyscall: a wrong answer for '");
	say(what);
	say("'\n");
	__builtin_trap();
}

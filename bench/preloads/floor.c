// SPDX-License-Identifier: MIT
/* The floor: no preloaded function can cost less. */
#include <unistd.h>

pid_t getpid(void)
{
	return 1;
}

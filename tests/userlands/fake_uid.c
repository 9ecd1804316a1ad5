// SPDX-License-Identifier: MIT
/* Another interposer, as fakeroot is. It is linked with only the old kind of hash table. */
#include <unistd.h>

uid_t getuid(void)
{
	return 4242;
}

// SPDX-License-Identifier: MIT
/* What sweep runs. It tries to remove "victim", says hello, and exits with status 42. */
#include <fcntl.h>
#include <unistd.h>

#ifndef TABLE_SIZE
#define TABLE_SIZE 1
#endif

static volatile char table[TABLE_SIZE];

int main(void)
{
	unlinkat(AT_FDCWD, "victim", 0);
	return write(STDOUT_FILENO, "hello", 5) == 5 ? 42 + table[TABLE_SIZE - 1] : 1;
}

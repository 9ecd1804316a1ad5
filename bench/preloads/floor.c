// SPDX-License-Identifier: MIT
/* The floor: no preloaded function can cost less. */
int constant(void)
{
	return 1;
}

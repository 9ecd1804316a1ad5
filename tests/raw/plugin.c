// SPDX-License-Identifier: MIT
#include "probe.h"
#include "sys.h"

long ask(void)
{
	return sys(PROBE_SUM, 40, 2);
}

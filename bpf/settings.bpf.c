// SPDX-License-Identifier: MIT OR GPL-2.0
/* What the whole object shares. The command fills in the settings before it loads the programs. */
#include "settings.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};

// SPDX-License-Identifier: MIT OR GPL-2.0
#include "settings.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};

// SPDX-License-Identifier: MIT
#include "thread.h"

const struct slot no_slot;

THREAD_LOCAL struct thread self = NEW_THREAD;

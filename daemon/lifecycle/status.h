/* SPDX-License-Identifier: MIT */
#ifndef BYSYSCALL_STATUS_H
#define BYSYSCALL_STATUS_H

#include "json_text.h"

/* Adds the keys of `status --json`. It needs root, and returns nonzero after a message. */
int status_gather(json_object *status);

#endif

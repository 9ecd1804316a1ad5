/* SPDX-License-Identifier: MIT */
/* What shortcut.S knows of the states in answers.c, which checks it. */
#ifndef BYSYSCALL_RAW_SHORTCUT_H
#define BYSYSCALL_RAW_SHORTCUT_H

#define STATE_NOT_TLS 0
#define STATE_KEY 16
#define STATE_SLOT 24
#define STATES_BUCKETS 8
/* Their offsets fill 16 bits. */
#define BUCKETS 8192

#ifndef __ASSEMBLER__
#include <stdint.h>

#pragma GCC visibility push(hidden)
extern const uint8_t shortcut[], shortcut_states[], shortcut_field[], shortcut_gate[];
extern const uint8_t shortcut_resume[], shortcut_number[], shortcut_end[];
#pragma GCC visibility pop
#endif

#endif

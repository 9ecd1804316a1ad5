/* SPDX-License-Identifier: MIT */
/*
 * libbysyscall answers calls through their usual declarations, so a program needs this header only
 * to ask about the library itself. See libbysyscall(7).
 */
#ifndef BYSYSCALL_BYSYSCALL_H
#define BYSYSCALL_BYSYSCALL_H

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "1.2.3". */
const char *bysyscall_version(void);

/*
 * Enrols the calling thread now, if need be. Returns NULL if its calls are being bypassed, and
 * otherwise a constant string that says why not. Async-signal-safe.
 */
const char *bysyscall_status(void);

#ifdef __cplusplus
}
#endif

#endif

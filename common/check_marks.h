/* SPDX-License-Identifier: MIT */
/* A build with CHECKED passes these to getpid(), before and after it checks an answer. */
#ifndef BYSYSCALL_CHECK_MARKS_H
#define BYSYSCALL_CHECK_MARKS_H

#define CHECK_BEGINS 0xb75ca11c4ec0
#define CHECK_ENDS 0xb75ca11c4ec1

#endif

/* SPDX-License-Identifier: MIT */
/* Syscalls that exist only in probe.so. */
#define PROBE_SUM 1000	       /* adds up its arguments */
#define PROBE_SUM_BY_LIBC 1001 /* likewise, with malloc, stdio, floating point and much stack */
#define PROBE_REDIRECT 1002    /* becomes umask(), with other arguments */
#define PROBE_READS 1003       /* how many results of read() it has seen */
#define PROBE_DOUBLED 1004     /* passed, and then its result is doubled */
#define PROBE_PASSED 1005

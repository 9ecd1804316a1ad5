/* SPDX-License-Identifier: MIT */
/* Every function that the I/O library interposes. The version script includes this too. */
#ifndef BYSYSCALL_IO_WRAPPED_H
#define BYSYSCALL_IO_WRAPPED_H

/* clang-format off */

/* These have wrappers of their own. */
#define FOR_EACH_SERVED(X) \
	X(pread) X(pread64) X(__pread_chk) X(__pread64_chk) X(preadv) X(preadv64) \
	X(sigaction) X(signal)

/* These are passed on, after the statement. Their arguments are a, b, c and so on. */
#define FOR_EACH_NOTICED(X) \
	X(close,		descriptor_closing(a)) \
	X(fclose,		descriptor_closing(stream_descriptor(a))) \
	X(dup2,			descriptor_replacing(a, b)) \
	X(dup3,			descriptor_replacing(a, b)) \
	X(close_range,		descriptors_closing(a, b, c)) \
	X(closefrom,		descriptors_closing(a, -1, 0)) \
	X(sigprocmask,		mask_changing(a, b)) \
	X(pthread_sigmask,	mask_changing(a, b)) \
	X(setcontext,		context_changing()) \
	X(swapcontext,		context_changing()) \
	X(longjmp,		context_changing()) \
	X(siglongjmp,		context_changing()) \
	X(__longjmp_chk,	context_changing()) \
	X(sigset,		handler_escaping(a)) \
	X(bsd_signal,		handler_escaping(a)) \
	X(sysv_signal,		handler_escaping(a)) \
	X(__sysv_signal,	handler_escaping(a))

/* clang-format on */

#endif

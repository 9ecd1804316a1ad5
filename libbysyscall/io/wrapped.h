/* SPDX-License-Identifier: MIT */
/*
 * Every function that the I/O library interposes. Its wrapper, its next definition and its test
 * derive from its row. In a row, a, b and c are the call's first arguments.
 */
#ifndef BYSYSCALL_IO_WRAPPED_H
#define BYSYSCALL_IO_WRAPPED_H

#include "arch/arch.h"
#include "blocking.h"

/* clang-format off */

/* These have wrappers of their own, in wrap/. */
#define FOR_EACH_SERVED(X) \
	X(pread) X(pread64) X(__pread_chk) X(__pread64_chk) X(preadv) X(preadv64) \
	X(sigaction) X(__sigaction) X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) \
	FOR_EACH_SOCKET_CALL(X)
#define FOR_EACH_SOCKET_CALL(X) \
	X(write) X(writev) X(send) X(sendto) X(sendmsg) X(sendmmsg) X(sendfile) X(sendfile64) \
	X(read) X(readv) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg) \
	X(preadv2) X(preadv64v2) X(__read_chk) X(__recv_chk) X(__recvfrom_chk) \
	X(socket) X(accept) X(accept4) X(dup) X(dup2) X(dup3) X(fcntl) X(fcntl64) X(ioctl) \
	X(setsockopt) X(getsockopt) \
	X(epoll_ctl) X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) \
	X(poll) X(ppoll) X(__poll_chk) X(__ppoll_chk) X(select) X(pselect)

/* The paths mode may answer these. The expression describes the call; see wrap/lookups.c. */
#define FOR_EACH_LOOKUP(X) \
	X(stat,			stat_of(AT_FDCWD, a, b, 0)) \
	X(stat64,		stat_of(AT_FDCWD, a, b, 0)) \
	X(lstat,		stat_of(AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW)) \
	X(lstat64,		stat_of(AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW)) \
	X(fstatat,		stat_of(a, b, c, d)) \
	X(fstatat64,		stat_of(a, b, c, d)) \
	X(fstat,		fstat_of(a, b)) \
	X(fstat64,		fstat_of(a, b)) \
	X(__xstat,		stat_of(AT_FDCWD, IF_KERNELS(a, b), c, 0)) \
	X(__xstat64,		stat_of(AT_FDCWD, IF_KERNELS(a, b), c, 0)) \
	X(__lxstat,		stat_of(AT_FDCWD, IF_KERNELS(a, b), c, AT_SYMLINK_NOFOLLOW)) \
	X(__lxstat64,		stat_of(AT_FDCWD, IF_KERNELS(a, b), c, AT_SYMLINK_NOFOLLOW)) \
	X(__fxstatat,		stat_of(b, IF_KERNELS(a, c), d, e)) \
	X(__fxstatat64,		stat_of(b, IF_KERNELS(a, c), d, e)) \
	X(__fxstat,		fstat_of(IF_KERNELS_FD(a, b), c)) \
	X(__fxstat64,		fstat_of(IF_KERNELS_FD(a, b), c)) \
	X(statx,		statx_of(a, b, c, d, e)) \
	X(access,		access_of(AT_FDCWD, a, b, 0)) \
	X(eaccess,		access_of(AT_FDCWD, a, b, 0)) \
	X(euidaccess,		access_of(AT_FDCWD, a, b, 0)) \
	X(faccessat,		access_of(a, b, c, d)) \
	X(readlink,		readlink_of(AT_FDCWD, a, b, c, c)) \
	X(readlinkat,		readlink_of(a, b, c, d, d)) \
	X(__readlink_chk,	readlink_of(AT_FDCWD, a, b, c, d)) \
	X(__readlinkat_chk,	readlink_of(a, b, c, d, e))

/* And these, whose wrappers are in wrap/lookups.c and wrap/zones.c. */
#define FOR_EACH_FOLDER_LOOKUP(X) X(getcwd) X(__getcwd_chk)
#define FOR_EACH_ZONE_LOOKUP(X) \
	X(localtime) X(ctime) X(mktime) X(timelocal) X(tzset) \
	X(strftime) X(strftime_l) X(__strftime_l)

/* These load the time zone inside libc. */
#define FOR_EACH_ZONE_USER(X) X(wcsftime) X(wcsftime_l) X(__wcsftime_l) X(getdate) X(getdate_r)

/* These may block, or be seen from outside. The thread first sends what it is holding back. */
#define FOR_EACH_FLUSHING(X) \
	X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(pause) \
	X(sigsuspend) X(sigwait) X(sigwaitinfo) X(sigtimedwait) \
	X(wait) X(waitpid) X(waitid) X(wait4) X(flock) X(lockf) X(lockf64) \
	X(pthread_join) X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) \
	X(sem_wait) X(sem_timedwait) X(getaddrinfo) \
	X(eventfd_read) X(eventfd_write) X(tee) X(vmsplice) X(sockatmark) \
	X(mq_send) X(mq_timedsend) X(msgsnd) X(semop) X(semtimedop) \
	X(syslog) X(vsyslog) X(__syslog_chk) X(__vsyslog_chk) \
	X(perror) X(warn) X(warnx) X(vwarn) X(vwarnx) X(error)

/* These flush only if the second function, which we do not wrap, gives EBUSY. */
#define FOR_EACH_LOCKING(X) \
	X(pthread_mutex_lock,		pthread_mutex_trylock) \
	X(pthread_rwlock_rdlock,	pthread_rwlock_tryrdlock) \
	X(pthread_rwlock_wrlock,	pthread_rwlock_trywrlock) \
	X(flockfile,			ftrylockfile)

/* stdio makes its syscalls inside libc, so these flush too, unless the stream is a regular file. */
#define FOR_EACH_PRINTING(X) \
	X(fflush, a)		X(fflush_unlocked, a)	X(__overflow, a)	X(__woverflow, a) \
	X(fwrite, d)		X(fwrite_unlocked, d)	X(fputs, b)		X(fputs_unlocked, b) \
	X(fputc, b)		X(fputc_unlocked, b)	X(putc, b)		X(putc_unlocked, b) \
	X(fprintf, a)		X(vfprintf, a)		X(__fprintf_chk, a)	X(__vfprintf_chk, a) \
	X(printf, stdout)	X(vprintf, stdout)	X(__printf_chk, stdout)	X(__vprintf_chk, stdout) \
	X(puts, stdout)		X(putchar, stdout)	X(putchar_unlocked, stdout) \
	X(fputwc, b)		X(putwc, b)		X(fputws, b) \
	X(fwprintf, a)		X(__fwprintf_chk, a)	X(wprintf, stdout)	X(__wprintf_chk, stdout)

/* The statement runs, and then the call is passed on. */
#define FOR_EACH_ANNOUNCED_SOCKET(X) \
	X(close,		event_closing(a)) \
	X(fclose,		event_closing(stream_descriptor(a))) \
	X(pclose,		event_closing(stream_descriptor(a))) \
	X(freopen,		event_closing(stream_descriptor(c))) \
	X(freopen64,		event_closing(stream_descriptor(c))) \
	X(close_range,		event_closing_range(a, b, c)) \
	X(closefrom,		event_closing_range(a, -1, 0)) \
	X(shutdown,		event_shutting_down(a, b)) \
	X(fdopen,		event_bypassing(a)) \
	X(dprintf,		event_bypassing(a)) \
	X(vdprintf,		event_bypassing(a)) \
	X(__dprintf_chk,	event_bypassing(a)) \
	X(__vdprintf_chk,	event_bypassing(a)) \
	X(pwritev2,		event_bypassing(a)) \
	X(pwritev64v2,		event_bypassing(a)) \
	X(splice,		(event_bypassing(a), event_bypassing(c))) \
	X(connect,		connecting(a)) \
	X(bind,			event_configuring(a)) \
	X(aio_read,		using_aio())	X(aio_read64,	using_aio()) \
	X(aio_write,		using_aio())	X(aio_write64,	using_aio()) \
	X(aio_fsync,		using_aio())	X(aio_fsync64,	using_aio()) \
	X(lio_listio,		using_aio())	X(lio_listio64,	using_aio())
#define FOR_EACH_ANNOUNCED(X) \
	FOR_EACH_ANNOUNCED_SOCKET(X) \
	X(dlopen,		event_loading(b)) \
	X(dlmopen,		loading_into(a, c)) \
	X(dlsym,		event_resolving((void *)a, (char *)b, __builtin_return_address(0))) \
	X(dlvsym,		event_resolving((void *)a, (char *)b, __builtin_return_address(0))) \
	X(clone,		event_cloning((unsigned int)c)) \
	X(vfork,		event_cloning(CLONE_VM | CLONE_VFORK)) \
	X(daemon,		event_spawning()) \
	X(posix_spawn,		event_spawning()) \
	X(posix_spawnp,		event_spawning()) \
	X(system,		event_spawning()) \
	X(popen,		event_spawning()) \
	X(execve,		event_spawning()) \
	X(execv,		event_spawning()) \
	X(execvp,		event_spawning()) \
	X(execvpe,		event_spawning()) \
	X(execl,		event_spawning()) \
	X(execle,		event_spawning()) \
	X(execlp,		event_spawning()) \
	X(execveat,		event_spawning()) \
	X(fexecve,		event_spawning()) \
	X(_exit,		event_exiting()) \
	X(_Exit,		event_exiting()) \
	X(quick_exit,		event_exiting()) \
	X(abort,		event_signalling()) \
	X(raise,		event_signalling()) \
	X(kill,			event_signalling()) \
	X(killpg,		event_signalling()) \
	X(tgkill,		event_signalling()) \
	X(sigqueue,		event_signalling()) \
	X(setrlimit,		event_limiting(a, b)) \
	X(setrlimit64,		event_limiting(a, b)) \
	X(prlimit,		event_limiting(b, c)) \
	X(prlimit64,		event_limiting(b, c)) \
	X(mlockall,		event_locking_memory()) \
	X(longjmp,		context_changing()) \
	X(siglongjmp,		context_changing()) \
	X(__longjmp_chk,	context_changing()) \
	X(setcontext,		context_changing()) \
	X(swapcontext,		context_changing()) \
	X(sigprocmask,		mask_changing(a, b)) \
	X(pthread_sigmask,	mask_changing(a, b)) \
	X(sigset,		event_handler_escaping(a)) \
	X(siginterrupt,		event_handler_escaping(a)) \
	X(pthread_setcanceltype, cancelling(a))

/* These run with our thread gone, after the statement. */
#define FOR_EACH_PAUSING(X) \
	X(fork,		event_forking()) \
	X(_Fork,	event_forking()) \
	X(forkpty,	event_forking()) \
	X(unshare,	event_unsharing(a)) \
	X(setns, )	X(chroot, )	X(capset, )	X(setgroups, )	X(initgroups, ) \
	X(setuid, )	X(seteuid, )	X(setreuid, )	X(setresuid, )	X(setfsuid, ) \
	X(setgid, )	X(setegid, )	X(setregid, )	X(setresgid, )	X(setfsgid, )

/* Like those below, but the paths mode may know that they fail. A row gives the arguments. */
#define FOR_EACH_OPEN(X) \
	X(open, AT_FDCWD, a, b)		X(open64, AT_FDCWD, a, b) \
	X(__open_2, AT_FDCWD, a, b)	X(__open64_2, AT_FDCWD, a, b) \
	X(openat, a, b, c)		X(openat64, a, b, c) \
	X(__openat_2, a, b, c)		X(__openat64_2, a, b, c)

/* The statement follows the call. A new descriptor may have the number of one closed unseen. */
#define FOR_EACH_OPENING(X) \
	X(creat, opened(result))	X(creat64, opened(result)) \
	X(mkstemp, opened(result))	X(mkstemp64, opened(result)) \
	X(mkostemp, opened(result))	X(mkostemp64, opened(result)) \
	X(memfd_create, opened(result))	X(shm_open, opened(result)) \
	X(eventfd, opened(result))	X(socketpair, opened_pair(result, d)) \
	X(pipe, opened_pair(result, a))	X(pipe2, opened_pair(result, a)) \
	X(fopen, opened_stream(result))	X(fopen64, opened_stream(result)) \
	X(tmpfile, opened_stream(result)) X(tmpfile64, opened_stream(result))

/*
 * glibc has two of each of these, which behave differently. So do we. A row gives the name, its
 * current version and its old one, and the old one has its statement here.
 */
#define FOR_EACH_VERSIONED(X) ARCH_OLD_SYMBOLS(X)
#define BEFORE_OLD_pthread_cond_wait		event_waiting()
#define BEFORE_OLD_pthread_cond_timedwait	event_waiting()
#define BEFORE_OLD_posix_spawn			event_spawning()
#define BEFORE_OLD_posix_spawnp			event_spawning()
#define BEFORE_OLD_lio_listio			using_aio()
#define BEFORE_OLD_lio_listio64			using_aio()
#define BEFORE_OLD_quick_exit			event_exiting()

/* glibc exports these with two underscores too. Their wrappers have both names. */
#define FOR_EACH_TRANSFER_ALIAS(X) X(read) X(write) X(send)
#define FOR_EACH_CONTROL_ALIAS(X) X(dup2) X(fcntl)
#define FOR_EACH_WAIT_ALIAS(X) X(poll) X(select)
#define FOR_EACH_PASSING_ALIAS(X) \
	X(close) X(connect) X(fork) X(vfork) X(nanosleep) X(sched_yield) X(sigsuspend) X(wait) X(waitpid)

#define FOR_EACH_WRAPPED(X) \
	FOR_EACH_SERVED(X) FOR_EACH_FLUSHING(X) FOR_EACH_BLOCKING(X) FOR_EACH_LOCKING(X) \
	FOR_EACH_PRINTING(X) FOR_EACH_ANNOUNCED(X) FOR_EACH_PAUSING(X) \
	FOR_EACH_OPEN(X) FOR_EACH_OPENING(X) \
	FOR_EACH_LOOKUP(X) FOR_EACH_FOLDER_LOOKUP(X) FOR_EACH_ZONE_LOOKUP(X) FOR_EACH_ZONE_USER(X)

/* clang-format on */

#endif

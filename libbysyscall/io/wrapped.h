/* SPDX-License-Identifier: MIT */
/* Every function that the I/O library interposes. The version script includes this too. */
#ifndef BYSYSCALL_IO_WRAPPED_H
#define BYSYSCALL_IO_WRAPPED_H

/* clang-format off */

/* These have wrappers of their own. */
#define FOR_EACH_SERVED(X) \
	X(pread) X(pread64) X(__pread_chk) X(__pread64_chk) X(preadv) X(preadv64) \
	X(sigaction) X(signal) \
	X(write) X(writev) X(send) X(sendto) X(sendmsg) X(sendmmsg) \
	X(sendfile) X(sendfile64) X(dprintf) X(__dprintf_chk) \
	X(read) X(readv) X(recv) X(recvfrom) X(recvmsg) X(recvmmsg) \
	X(__read_chk) X(__recv_chk) X(__recvfrom_chk) \
	X(socket) X(accept) X(accept4) X(dup) X(dup2) X(dup3) X(fcntl) X(fcntl64) X(ioctl) \
	X(setsockopt) X(getsockopt) \
	X(epoll_ctl) X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) \
	X(poll) X(ppoll) X(__poll_chk) X(__ppoll_chk) X(select) X(pselect)

/* These are passed on, after the statement. Their arguments are a, b and c, and never floats. */
#define FOR_EACH_NOTICED(X) \
	X(close,		descriptor_closing(a)) \
	X(fclose,		descriptor_closing(stream_descriptor(a))) \
	X(close_range,		descriptors_closing(a, b, c)) \
	X(closefrom,		descriptors_closing(a, -1, 0)) \
	X(shutdown,		socket_escaping(a)) \
	X(fdopen,		socket_escaping(a)) \
	X(vdprintf,		socket_escaping(a)) \
	X(__vdprintf_chk,	socket_escaping(a)) \
	X(pwritev2,		socket_escaping(a)) \
	X(preadv2,		socket_escaping(a)) \
	X(pwritev64v2,		socket_escaping(a)) \
	X(preadv64v2,		socket_escaping(a)) \
	X(splice,		(socket_escaping(a), socket_escaping(c))) \
	X(connect,		(thread_blocking(), socket_changing(a))) \
	X(fork,			process_sharing(false)) \
	X(_Fork,		process_sharing(false)) \
	X(clone,		process_sharing(is_like_vfork(c))) \
	X(forkpty,		process_sharing(false)) \
	X(daemon,		process_sharing(false)) \
	X(posix_spawn,		process_sharing(false)) \
	X(posix_spawnp,		process_sharing(false)) \
	X(system,		process_sharing(false)) \
	X(popen,		process_sharing(false)) \
	X(execve,		process_replacing()) \
	X(execv,		process_replacing()) \
	X(execvp,		process_replacing()) \
	X(execvpe,		process_replacing()) \
	X(execl,		process_replacing()) \
	X(execle,		process_replacing()) \
	X(execlp,		process_replacing()) \
	X(execveat,		process_replacing()) \
	X(fexecve,		process_replacing()) \
	X(vfork,		process_sharing(true)) \
	X(_exit,		process_ending()) \
	X(_Exit,		process_ending()) \
	X(quick_exit,		process_ending()) \
	X(abort,		process_ending()) \
	X(raise,		process_ending()) \
	X(kill,			process_ending()) \
	X(sleep,		thread_blocking()) \
	X(usleep,		thread_blocking()) \
	X(nanosleep,		thread_blocking()) \
	X(clock_nanosleep,	thread_blocking()) \
	X(pause,		thread_blocking()) \
	X(sigsuspend,		thread_blocking()) \
	X(sigwait,		thread_blocking()) \
	X(sigwaitinfo,		thread_blocking()) \
	X(sigtimedwait,		thread_blocking()) \
	X(wait,			thread_blocking()) \
	X(waitpid,		thread_blocking()) \
	X(waitid,		thread_blocking()) \
	X(wait4,		thread_blocking()) \
	X(flock,		thread_blocking()) \
	X(lockf,		thread_blocking()) \
	X(pthread_join,		thread_blocking()) \
	X(pthread_cond_wait,	thread_blocking()) \
	X(pthread_cond_timedwait, thread_blocking()) \
	X(pthread_cond_clockwait, thread_blocking()) \
	X(sem_wait,		thread_blocking()) \
	X(sem_timedwait,	thread_blocking()) \
	X(getaddrinfo,		thread_blocking()) \
	X(sigprocmask,		mask_changing(a, b)) \
	X(pthread_sigmask,	mask_changing(a, b)) \
	X(setcontext,		jumping()) \
	X(swapcontext,		jumping()) \
	X(longjmp,		jumping()) \
	X(siglongjmp,		jumping()) \
	X(__longjmp_chk,	jumping()) \
	X(sigset,		handler_escaping(a)) \
	X(bsd_signal,		handler_escaping(a)) \
	X(sysv_signal,		handler_escaping(a)) \
	X(__sysv_signal,	handler_escaping(a))

/* clang-format on */

#endif

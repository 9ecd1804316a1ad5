/* SPDX-License-Identifier: MIT */
/*
 * Every syscall that the libraries make for themselves, or answer in the kernel's place. The daemon
 * checks each seccomp filter against these rows. A sys() in the libraries that no row covers does
 * not build.
 *
 * A row gives what needs the call, the call, and its first four arguments.
 */
#ifndef BYSYSCALL_REQUIRED_SYSCALLS_H
#define BYSYSCALL_REQUIRED_SYSCALLS_H

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/netlink.h>
#include <linux/random.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "abi/connect.h"
#include "arch/arch.h"

#define ANY_IO (NEED_FILES | NEED_PATHS | NEED_SOCKETS)

#define MUSL_OPEN_FLAGS (O_RDONLY | O_CLOEXEC | ARCH_O_LARGEFILE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define DROPPABLE (0x08 | MAP_ANONYMOUS)
#define BROKER_SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define THREAD_FLAGS                                                                        \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* clang-format off */
#define ALWAYS(X, needs, name) X(needs, name, ANY, ANY, ANY, ANY)

#ifdef SYS_open
#define IF_OLD_CALLS(...) __VA_ARGS__
#define MUSL_OPEN(X) X(NEED_OPEN, open, ANY, MUSL_OPEN_FLAGS, 0, 0)
#else
#define IF_OLD_CALLS(...)
#define MUSL_OPEN(X) X(NEED_OPEN, openat, ANY, ANY, MUSL_OPEN_FLAGS, 0)
#endif

#define FOR_EACH_CORE_SYSCALL(X) \
	X(NEED_ENROL, getrandom, ANY, ANY, GRND_INSECURE, 0) \
	X(NEED_ENROL, wait4, ENROL_PID, 0, WNOHANG, 0) \
	ALWAYS(X, NEED_CPUTIME | NEED_FLUSHER, clock_gettime) \
	ALWAYS(X, NEED_CPUTIME | NEED_FILES, getrusage) \
	ALWAYS(X, NEED_CPUTIME, times) \
	ALWAYS(X, NEED_RANDOM, getrandom) \
	X(NEED_RANDOM, mmap, 0, ANY, READ_WRITE, DROPPABLE) \
	X(NEED_OPEN, openat, ANY, ANY, O_RDONLY | O_CLOEXEC, 0) \
	IF_OLD_CALLS(X(NEED_OPEN, open, ANY, O_RDONLY | O_CLOEXEC, 0, 0)) \
	MUSL_OPEN(X) \
	ALWAYS(X, NEED_OPEN | NEED_SOCKETS, read) \
	ALWAYS(X, NEED_OPEN | NEED_TABLE | NEED_RING | NEED_LOCAL | NEED_RAW, close) \
	X(NEED_TABLE | NEED_FILES, mmap, 0, ANY, PROT_READ, MAP_SHARED) \
	X(NEED_TABLE | NEED_RAW, madvise, ANY, ANY, MADV_WIPEONFORK, 0) \
	ALWAYS(X, NEED_TABLE | NEED_RANDOM | ANY_IO | NEED_RAW, munmap) \
	ALWAYS(X, NEED_TABLE | ANY_IO | NEED_RAW, rt_sigprocmask) \
	ALWAYS(X, NEED_BUFFERS | ANY_IO, madvise) \
	X(NEED_PIN, bpf, BPF_OBJ_GET, ANY, ANY, 0) \
	X(NEED_BROKER, socket, AF_UNIX, BROKER_SOCKET_TYPE, 0, 0) \
	ALWAYS(X, NEED_BROKER | NEED_RING | NEED_LOCAL, connect) \
	ALWAYS(X, NEED_BROKER | NEED_RING | NEED_LOCAL, ppoll) \
	ALWAYS(X, NEED_BROKER | NEED_SOCKETS, recvmsg) \
	X(NEED_REPORT, fcntl, 2, F_DUPFD_CLOEXEC, 3, 0) \
	ALWAYS(X, NEED_REPORT | NEED_SOCKETS, write)

/* A mode also needs each call that it may hold back, or answer. */
#define FOR_EACH_IO_SYSCALL(X) \
	X(NEED_FREEDOM, prctl, PR_GET_SECCOMP, 0, 0, 0) \
	ALWAYS(X, ANY_IO | NEED_RAW, getpid) \
	ALWAYS(X, ANY_IO | NEED_RAW, fstat) \
	ALWAYS(X, ANY_IO | NEED_RAW, fcntl) \
	X(ANY_IO | NEED_RAW, mmap, ANY, ANY, READ_WRITE, ANONYMOUS) \
	X(ANY_IO, mmap, ANY, ANY, READ_WRITE, ANONYMOUS | MAP_NORESERVE) \
	ALWAYS(X, NEED_PATHS, openat) \
	ALWAYS(X, NEED_PATHS | NEED_RAW, newfstatat) \
	ALWAYS(X, NEED_PATHS, statx) \
	ALWAYS(X, NEED_PATHS | NEED_RAW, faccessat) \
	ALWAYS(X, NEED_PATHS, faccessat2) \
	ALWAYS(X, NEED_PATHS, readlinkat) \
	ALWAYS(X, NEED_PATHS, getcwd) \
	IF_OLD_CALLS(ALWAYS(X, NEED_PATHS, stat) ALWAYS(X, NEED_PATHS, lstat)) \
	IF_OLD_CALLS(ALWAYS(X, NEED_PATHS, access) ALWAYS(X, NEED_PATHS, readlink)) \
	X(NEED_FILES, mmap, 0, ANY, PROT_NONE, ANONYMOUS) \
	ALWAYS(X, NEED_FILES | NEED_SOCKETS | NEED_RAW, pread64) \
	ALWAYS(X, NEED_FILES, preadv) \
	ALWAYS(X, NEED_FILES | NEED_LOCAL, fstatfs) \
	ALWAYS(X, NEED_FILES, sched_yield) \
	ALWAYS(X, NEED_FILES | NEED_SOCKETS | NEED_RAW, gettid) \
	ALWAYS(X, NEED_FILES | NEED_SOCKETS | NEED_RAW, rt_sigaction) \
	ALWAYS(X, NEED_FILES | NEED_RAW, rt_sigreturn) \
	ALWAYS(X, NEED_FILES | NEED_SOCKETS | NEED_RAW, rt_tgsigqueueinfo) \
	X(NEED_SOCKETS, mmap, ANY, ANY, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED) \
	X(NEED_SOCKETS, mmap, ANY, ANY, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS) \
	ALWAYS(X, NEED_SOCKETS, nanosleep) \
	ALWAYS(X, NEED_SOCKETS, readv) \
	ALWAYS(X, NEED_SOCKETS, writev) \
	ALWAYS(X, NEED_SOCKETS, sendto) \
	ALWAYS(X, NEED_SOCKETS, sendmsg) \
	ALWAYS(X, NEED_SOCKETS, sendfile) \
	ALWAYS(X, NEED_SOCKETS, recvfrom) \
	ALWAYS(X, NEED_SOCKETS, getsockopt) \
	ALWAYS(X, NEED_SOCKETS, setsockopt) \
	ALWAYS(X, NEED_SOCKETS, getsockname) \
	ALWAYS(X, NEED_SOCKETS, getpeername) \
	ALWAYS(X, NEED_SOCKETS | NEED_RAW, waitid) \
	X(NEED_FLUSHER, clone, THREAD_FLAGS, ANY, ANY, ANY) \
	X(NEED_FLUSHER, prctl, PR_SET_NAME, ANY, 0, 0) \
	ALWAYS(X, NEED_FLUSHER | NEED_RAW, futex) \
	ALWAYS(X, NEED_FLUSHER | NEED_RAW, tgkill) \
	ALWAYS(X, NEED_FLUSHER | NEED_RAW, exit) \
	X(NEED_RING | NEED_LOCAL, mmap, 0, ANY, READ_WRITE, MAP_SHARED) \
	ALWAYS(X, NEED_RING, io_uring_setup) \
	ALWAYS(X, NEED_RING, io_uring_register) \
	ALWAYS(X, NEED_RING, io_uring_enter) \
	ALWAYS(X, NEED_DATAGRAMS, sendmmsg) \
	ALWAYS(X, NEED_PACKETS, recvmmsg) \
	ALWAYS(X, NEED_PACKETS | NEED_LOCAL, epoll_ctl) \
	X(NEED_LOCAL, socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG, 0) \
	X(NEED_LOCAL, socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, 0) \
	X(NEED_LOCAL, ioctl, ANY, SIOCINQ, ANY, 0) \
	X(NEED_LOCAL, ioctl, ANY, SIOCOUTQ, ANY, 0) \
	X(NEED_LOCAL | NEED_RAW, prlimit64, 0, ANY, 0, ANY) \
	X(NEED_LOCAL, socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0, 0) \
	ALWAYS(X, NEED_LOCAL | NEED_RAW, dup3) \
	ALWAYS(X, NEED_LOCAL, bind) \
	ALWAYS(X, NEED_LOCAL, shutdown) \
	ALWAYS(X, NEED_LOCAL, memfd_create) \
	ALWAYS(X, NEED_LOCAL, ftruncate) \
	ALWAYS(X, NEED_LOCAL, eventfd2) \
	ALWAYS(X, NEED_LOCAL, preadv2) \
	ALWAYS(X, NEED_LOCAL, epoll_create1) \
	ALWAYS(X, NEED_LOCAL, epoll_pwait) \
	IF_OLD_CALLS(ALWAYS(X, NEED_LOCAL, epoll_wait))

/* With those above, what --raw needs to get into a program and patch it. */
#define FOR_EACH_RAW_SYSCALL(X) \
	X(NEED_RAW, clone, CLONE_VM | CLONE_UNTRACED, ANY, ANY, ANY) \
	X(NEED_RAW, clone, CLONE_VM | CLONE_UNTRACED | CLONE_FILES, ANY, ANY, ANY) \
	X(NEED_RAW, clone, CLONE_VM | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, ANY, ANY, ANY) \
	ALWAYS(X, NEED_RAW, wait4) \
	ALWAYS(X, NEED_RAW, ptrace) \
	ALWAYS(X, NEED_RAW, process_vm_writev) \
	ALWAYS(X, NEED_RAW, prctl) \
	ALWAYS(X, NEED_RAW, kill) \
	ALWAYS(X, NEED_RAW, close_range) \
	ALWAYS(X, NEED_RAW, fgetxattr) \
	ALWAYS(X, NEED_RAW, set_tid_address) \
	ALWAYS(X, NEED_RAW, geteuid) \
	ALWAYS(X, NEED_RAW, shmget) \
	X(NEED_RAW, shmat, ANY, 0, 0, 0) \
	X(NEED_RAW, shmat, ANY, 0, SHM_RDONLY, 0) \
	ALWAYS(X, NEED_RAW, shmctl) \
	ALWAYS(X, NEED_RAW, shmdt) \
	ALWAYS(X, NEED_RAW, rt_sigpending) \
	ALWAYS(X, NEED_RAW, rt_sigtimedwait) \
	ALWAYS(X, NEED_RAW, rt_sigqueueinfo) \
	X(NEED_RAW, mprotect, ANY, ANY, READ_WRITE | PROT_EXEC, 0) \
	X(NEED_RAW, mprotect, ANY, ANY, PROT_READ | PROT_EXEC, 0)
/* clang-format on */

#define FOR_EACH_LIBRARY_SYSCALL(X) FOR_EACH_CORE_SYSCALL(X) FOR_EACH_IO_SYSCALL(X)

#define ARGUMENT_FITS(row, value) \
	((row) == ANY || (__builtin_constant_p(value) && (value) == (row)))
#define ROW_COVERS(needs, name, first, second, third, fourth)                              \
	|| (number == SYS_##name && ARGUMENT_FITS(first, a) && ARGUMENT_FITS(second, b) && \
	    ARGUMENT_FITS(third, c) && ARGUMENT_FITS(fourth, d))

__attribute__((error("add this syscall to common/required_syscalls.h"))) void
unlisted_syscall(void);

/* The compiler works this out, so it leaves no code. */
static inline __attribute__((always_inline)) void require_row(long number, long a, long b, long c,
							      long d)
{
	if (!(0 FOR_EACH_LIBRARY_SYSCALL(ROW_COVERS)))
		unlisted_syscall();
}

#endif

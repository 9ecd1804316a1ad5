// SPDX-License-Identifier: MIT
/* prctl(), and calls by number. A socket that is reached so gets no help, and no surprise. */
#include <linux/sched.h>
#include <unistd.h>

#include "io/events.h"
#include "io/paths/paths.h"

/* Threads name themselves and their memory all the time, and neither is a privilege. */
static bool prctl_is_harmless(int option)
{
	return option == PR_SET_NAME || option == PR_GET_NAME || option == PR_SET_VMA;
}

/* Returns whether our thread must be gone during the call. */
static bool announce(int number, long a, long b, long c)
{
	switch (number) {
	/* clang-format off */
	case SYS_unshare:
		event_unsharing(a);
		return true;
	case SYS_prctl:
		return !prctl_is_harmless((int)a);
	case SYS_setuid: case SYS_setreuid: case SYS_setresuid: case SYS_setfsuid:
	case SYS_setgid: case SYS_setregid: case SYS_setresgid: case SYS_setfsgid:
	case SYS_setgroups: case SYS_capset: case SYS_setns: case SYS_chroot: case SYS_pivot_root:
	case SYS_seccomp: case SYS_landlock_restrict_self: case SYS_keyctl:
		return true;
	case SYS_splice:
		event_bypassing((int)c);
		/* fall through */
	case SYS_read: case SYS_readv: case SYS_preadv2: case SYS_recvfrom: case SYS_recvmsg:
	case SYS_write: case SYS_writev: case SYS_pwritev2: case SYS_sendto: case SYS_sendmsg:
	case SYS_recvmmsg: case SYS_sendmmsg: case SYS_sendfile: case SYS_shutdown:
	case SYS_connect: case SYS_setsockopt: case SYS_getsockopt:
	case SYS_fcntl: case SYS_ioctl: case SYS_dup:
		event_bypassing((int)a);
		break;
	case ARCH_SYS_dup2: case SYS_dup3:
		event_duplicating((int)a, (int)b);
		break;
	case SYS_io_uring_setup: case SYS_io_uring_enter: case SYS_io_submit:
		sockets_stand_aside(OWN_RING);
		break;
	case ARCH_SYS_fork: case SYS_execve: case SYS_execveat:
		event_spawning();
		break;
	case SYS_kill: case SYS_tkill: case SYS_tgkill:
		event_signalling();
		break;
	case SYS_exit: /* Our thread must not be the last, whose status is the process's. */
		event_thread_exiting();
		break;
	/* clang-format on */
	case ARCH_SYS_vfork:
		event_cloning(CLONE_VM | CLONE_VFORK);
		break;
	case SYS_clone:
		event_cloning(a);
		break;
	case SYS_clone3:
		event_cloning(sockets_are_tracked() && memory_is_readable((void *)a, sizeof(__u64))
				      ? *(const __u64 *)a
				      : 0);
		break;
	case SYS_exit_group:
		event_exiting();
		break;
	case SYS_epoll_ctl:
		event_bypassing((int)c);
		break;
	case SYS_close:
		event_closing((int)a);
		break;
	case SYS_close_range:
		event_closing_range(a, b, c);
		break;
	case SYS_rt_sigprocmask:
		/* Unwinders pass wild pointers here, to learn whether they can be read. */
		mask_in_doubt |= b && ((int)a == SIG_BLOCK || (int)a == SIG_SETMASK);
		break;
	case SYS_rt_sigaction:
		event_handler_escaping(a);
		break;
	case SYS_prlimit64:
		event_limiting(b, c);
		break;
	case SYS_mlockall:
		event_locking_memory();
		break;
	default:
		event_waiting();
	}
	return false;
}

/* Under a new filter we could not undo what we have done, so that comes first. */
static void pause_flusher(bool may_filter)
{
	event_waiting();
	flusher_pause();
	if (may_filter && mode_is_ready(SOCKET_MODES | MODE_BY_HAND))
		sockets_release(0);
}

/* libseccomp probes with calls that fail, and those change nothing. */
static long resume_flusher(int number, long a, long b, long c, long result)
{
	if (installs_filter(number, a, b, c) && (int)result != -1)
		modes_note_filter(filter_program(number, a, b, c));
	flusher_resume();
	return result;
}

long pass_on_prctl(long option, long b, long c, long d, long e)
{
	if (!sockets_are_tracked() || prctl_is_harmless((int)option))
		return next(CALL_prctl)(option, b, c, d, e, 0, 0);
	pause_flusher(installs_filter(SYS_prctl, option, b, c));
	return resume_flusher(SYS_prctl, option, b, c, next(CALL_prctl)(option, b, c, d, e, 0, 0));
}

/* Only our own wrappers can give what was read ahead. */
static bool reads_held_packet(int number, int fd, long offset)
{
	return (number == SYS_read || number == SYS_readv || number == SYS_recvfrom ||
		number == SYS_recvmsg || number == SYS_recvmmsg ||
		(number == SYS_preadv2 && offset == -1)) &&
	       packets_next_size(fd) >= 0;
}

static long read_by_name(int number, int fd, void *b, long c, long d, long e, long f)
{
	event_bypassing(fd);
	switch (number) {
	case SYS_read:
		return read(fd, b, c);
	case SYS_readv:
	case SYS_preadv2:
		return readv(fd, b, (int)c);
	case SYS_recvfrom:
		return recvfrom(fd, b, c, (int)d, (struct sockaddr *)e, (socklen_t *)f);
	case SYS_recvmsg:
		return recvmsg(fd, b, (int)c);
	default:
		return recvmmsg(fd, b, c, (int)d, (struct timespec *)e);
	}
}

long pass_on_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if ((int)number == SYS_statx && mode_must_look(MODE_PATHS) &&
	    !next_is_foreign[CALL_syscall])
		return statx_by_number(a, b, c, d, e);
	if (reads_held_packet((int)number, (int)a, d))
		return read_by_name((int)number, (int)a, (void *)b, c, d, e, f);
	/* A tail call: a child of clone() must find no frame of ours to return through. */
	if (!LOAD(ready_modes) || !announce((int)number, a, b, c) || !sockets_are_tracked())
		return next(CALL_syscall)(number, a, b, c, d, e, f);
	pause_flusher(installs_filter((int)number, a, b, c));
	return resume_flusher((int)number, a, b, c, next(CALL_syscall)(number, a, b, c, d, e, f));
}

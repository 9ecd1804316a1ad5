// SPDX-License-Identifier: MIT
/* With no mode on, the I/O library stands ready for `tune`, and the program cannot tell. */
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "../../support/filters.h"
#include "../../support/test.h"

#define NO_MODE .prefix = "LD_PRELOAD=$BUILD/libbysyscall-io.so"
#define USUAL_LOCK_LIMIT (8 << 20)

TEST(a_small_server_can_still_lock_all_its_memory, NO_MODE)
{
	const struct rlimit limit = { USUAL_LOCK_LIMIT, USUAL_LOCK_LIMIT };

	if (setrlimit(RLIMIT_MEMLOCK, &limit))
		skip("the hard limit on locked memory is lower");
	CHECK_OK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, socket(AF_INET, SOCK_STREAM, 0),
			   &(struct epoll_event){ .events = EPOLLIN }));
	CHECK_OK(setuid(65534));
	CHECK_OK(mlockall(MCL_CURRENT));
}

TEST(a_handler_for_faults_takes_no_other_syscall, NO_MODE)
{
	struct filter filter = { 0 };

	emit_load(&filter, NUMBER_AT);
	emit_rule(&filter, SYS_rt_sigprocmask, SECCOMP_RET_KILL_PROCESS);
	emit_return(&filter, SECCOMP_RET_ALLOW);
	CHECK_OK(install_through_libc(&filter));
	CHECK(signal(SIGSEGV, _exit) == SIG_DFL);
}

static void *send_while_cancelled(void *file)
{
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	pthread_cancel(pthread_self());
	sendfile(fd, *(int *)file, NULL, 1);
	return NULL;
}

TEST(sendfile_is_no_cancellation_point, NO_MODE)
{
	int file = open("/etc/passwd", O_RDONLY);
	pthread_t thread;
	void *result;

	CHECK_EQ(pthread_create(&thread, NULL, send_while_cancelled, &file), 0);
	CHECK_EQ(pthread_join(thread, &result), 0);
	CHECK(result != PTHREAD_CANCELED);
}

TEST(preadv_refuses_a_list_that_has_been_unmapped, NO_MODE)
{
	struct iovec *list =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int file = open("/etc/passwd", O_RDONLY);
	char byte;

	*list = (struct iovec){ &byte, 1 };
	CHECK_EQ(preadv(file, list, 1, 0), 1);
	CHECK_OK(munmap(list, 1));
	CHECK_EQ(preadv(file, list, 1, 0), -1);
	CHECK_EQ(errno, EFAULT);
}

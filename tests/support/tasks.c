// SPDX-License-Identifier: MIT
/* The ways to make a task, and to keep in step with it. */
#include <dirent.h>
#include <grp.h>

#include "test.h"

#define STACK_SIZE (256 * 1024)

static pid_t run_in_child(long pid, task_body *body)
{
	CHECK_OK(pid);
	if (pid)
		return (pid_t)pid;
	body();
	_exit(EXIT_SUCCESS);
}

pid_t start_fork(task_body *body)
{
	return run_in_child(fork(), body);
}

pid_t start_inline_fork(task_body *body, unsigned long flags)
{
	return run_in_child(sys(SYS_clone, flags | SIGCHLD), body);
}

pid_t start_vfork(task_body *body)
{
	pid_t child = vfork();

	if (!child) {
		body();
		_exit(EXIT_SUCCESS);
	}
	CHECK_OK(child);
	return child;
}

static int clone_entry(void *body)
{
	((task_body *)body)();
	return EXIT_SUCCESS;
}

pid_t start_clone(task_body *body, int flags)
{
	char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	pid_t child;

	CHECK(stack != MAP_FAILED);
	child = clone(clone_entry, stack + STACK_SIZE,
		      flags & CLONE_THREAD ? flags : flags | SIGCHLD, body);
	CHECK_OK(child);
	return child;
}

static void *thread_entry(void *body)
{
	((task_body *)body)();
	return NULL;
}

pthread_t start_thread(task_body *body)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_SIZE);
	CHECK_EQ(pthread_create(&thread, &small_stack, thread_entry, body), 0);
	return thread;
}

void finish(pid_t child)
{
	int status = -1;

	CHECK_OK(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)));
	CHECK_EQ(status, 0);
}

void finish_thread(pthread_t thread)
{
	CHECK_EQ(pthread_join(thread, NULL), 0);
}

void event_init(struct event *event)
{
	CHECK_OK(pipe2(event->pipe, O_CLOEXEC));
}

void event_post(const struct event *event)
{
	CHECK_EQ(sys(SYS_write, event->pipe[1], "", 1), 1);
}

void event_wait(const struct event *event)
{
	char byte;
	long got;

	do
		got = sys(SYS_read, event->pipe[0], &byte, 1);
	while (got == -EINTR);
	CHECK_EQ(got, 1);
}

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	CHECK_OK(fd);
	CHECK_EQ(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

void become_user(uid_t id)
{
	CHECK_OK(setgroups(0, NULL));
	CHECK_OK(setresgid(id, id, id));
	CHECK_OK(setresuid(id, id, id));
}

int count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	CHECK(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

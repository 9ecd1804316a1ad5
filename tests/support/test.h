/* SPDX-License-Identifier: MIT */
/* What a test file uses. Each case runs in a fresh process, with the library preloaded. */
#ifndef BYSYSCALL_TEST_H
#define BYSYSCALL_TEST_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/layout.h"
#include "sys.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define EXIT_SKIPPED 77
#define NOBODY 65534
#define SCRATCH "/run/tmp" /* private to the test file */
#define STOPPED "stopped"
#define WITH_FILES "--calls pid,creds,cputime,files"

/* The tests' own syscalls are made from anonymous memory, where --raw does not look. */
extern long (*unseen_syscall)(long a, long b, long c, long d, long e, long f, long number);
#define arch_syscall(number, ...) unseen_syscall(__VA_ARGS__, number)

/* cases.c */
struct test_case {
	const char *name;
	void (*run)(void);
	const char *start;  /* the daemon's options, or STOPPED */
	const char *prefix; /* shell words to put before the case's command */
	struct test_case *next;
};

void register_case(struct test_case *test);

/* TEST(a_thread_does_this, .start = "--calls pid") { ... } */
#define TEST(function, ...)                                                \
	static void function(void);                                        \
	__attribute__((constructor)) static void register_##function(void) \
	{                                                                  \
		static struct test_case test = { .name = #function,        \
						 .run = function,          \
						 __VA_ARGS__ };            \
		register_case(&test);                                      \
	}                                                                  \
	static void function(void)

/* These may be used in signal handlers, and in children that share our memory. */
_Noreturn void check_failed(const char *file, int line, const char *text, long left, long right);
_Noreturn void skip(const char *why);

#define CHECK_THAT(left, relation, right)                                                \
	do {                                                                             \
		long left_value = (long)(left), right_value = (long)(right);             \
		if (!(left_value relation right_value))                                  \
			check_failed(__FILE__, __LINE__, #left " " #relation " " #right, \
				     left_value, right_value);                           \
	} while (0)
#define CHECK_EQ(left, right) CHECK_THAT(left, ==, right)
#define CHECK(condition) CHECK_THAT(!!(condition), ==, 1)
#define CHECK_OK(call) CHECK_THAT(call, >=, 0)

/* Runs the case again in a new image, where exec_stage() is one more. */
_Noreturn void exec_next_stage(void);
int exec_stage(void);

/* Runs `bysyscall ARGUMENTS`, which must succeed. Skips the case if CANNOT_COMMAND is set. */
void daemon_command(const char *arguments);

/* From the environment's SEED, or a fixed one. */
unsigned int test_seed(void);

/* spy.c: counts the syscalls that the calling thread really makes. */
struct spy_cell;
void spy_attach(void);
struct spy_cell *spy_begin(void);
unsigned int spy_end(struct spy_cell *cell);
/* Ends like spy_end(), but allows for a spy that is blind because a task was preempted inside it.
 */
bool spy_proves_bypass(struct spy_cell *cell);
unsigned int spy_count(const struct spy_cell *cell, int number);

/* ids.c */
struct trying {
	unsigned int calls, naps;
};

bool may_try_again(struct trying *so_far, unsigned int calls);

/*
 * Whether @is_bypassed, which makes so many calls, comes true within the library's longest
 * back-off. The daemon can refuse enrolment for a moment, so that is repeated after a few longer
 * and longer naps.
 */
#define SOON(is_bypassed, calls)                                                  \
	({                                                                        \
		struct trying so_far = { 0 };                                     \
		bool is_so;                                                       \
		while (!(is_so = (is_bypassed)) && may_try_again(&so_far, calls)) \
			continue;                                                 \
		is_so;                                                            \
	})

#define IDENTITY_GROUPS (GROUP_PID | GROUP_CREDS)

/* Every call, by name and by number, gives what an inline syscall does. */
void expect_true_ids(void);
/* That, and soon the calls of these groups make no syscall. */
void expect_bypassed(unsigned int groups);
/* That, and the calls of these groups each reach the kernel. */
void expect_not_bypassed(unsigned int groups);

/* The identity groups that can be served now. The light hooks leave mixed ids to the kernel. */
unsigned int servable_groups(void);

/* tasks.c */
typedef void task_body(void);

/* Each child exits with status 0 when its body returns. */
pid_t start_fork(task_body *body);
pid_t start_inline_fork(task_body *body, unsigned long flags);
pid_t start_vfork(task_body *body);
pid_t start_clone(task_body *body, int flags);
pthread_t start_thread(task_body *body);
void finish(pid_t child);
void finish_thread(pthread_t thread);

/* An event that works between processes and threads. Each post ends one wait. */
struct event {
	int pipe[2];
};

void event_init(struct event *event);
void event_post(const struct event *event);
void event_wait(const struct event *event);

void write_file(const char *path, const char *text);
void become_user(uid_t id);
int count_descriptors(void);

#endif

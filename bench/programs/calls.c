// SPDX-License-Identifier: MIT
/*
 * Usage: calls NAME [BUSY [IDLE]]
 *        calls NAME --turns COUNT
 *
 * Prints the nanoseconds that a call takes, on the slowest of BUSY threads, while IDLE more threads
 * that have made the call once are asleep. Then prints what a function that returns a constant took
 * on that thread meanwhile, or for a clock, what libc's own CLOCK_MONOTONIC took.
 *
 * With --turns, makes the call once and then exactly COUNT times more, and prints the mean of
 * those.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys.h"
#include "timing.h"

#define KEEP(value) __asm__ volatile("" : : "r"(value))
#define MOST_BUSY 64

int constant(void);
static int (*libc_clock_gettime)(clockid_t clock, struct timespec *time);

/* Waking another CPU takes longer, and varies more, than all that we want to measure. */
static void stay_on_this_cpu(void)
{
	static bool is_done;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (!is_done && sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
	is_done = true;
}

static void fork_and_wait(void)
{
	pid_t child;

	stay_on_this_cpu();
	child = fork();
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

/* On one CPU, so that a round trip is two context switches and little else. */
static void ping_pong(void)
{
	static int ping[2], pong[2];
	char ball = 0;

	if (!ping[1]) {
		stay_on_this_cpu();
		if (pipe(ping) || pipe(pong))
			err(1, "pipe");
		if (!fork()) {
			close(ping[1]);
			while (read(ping[0], &ball, 1) == 1 && write(pong[1], &ball, 1) == 1)
				continue;
			_exit(0);
		}
	}
	if (write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1)
		err(1, "ping-pong");
}

static void read_folder(void)
{
	static DIR *folder;

	folder = folder ?: opendir("/etc");
	if (!folder)
		err(1, "/etc");
	for (rewinddir(folder); readdir(folder);)
		continue;
}

/* To itself, on loopback. Once its buffer is full, the kernel drops each at the last step. */
static void send_datagram(void)
{
	static struct sockaddr_in address;
	static int fd;

	if (!fd) {
		address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
		fd = socket(AF_INET, SOCK_DGRAM, 0);
		if (bind(fd, &address, sizeof(address)) ||
		    getsockname(fd, &address, &(socklen_t){ sizeof(address) }))
			err(1, "socket");
	}
	if (sendto(fd, "", 1, 0, &address, sizeof(address)) != 1)
		err(1, "sendto");
}

/* On a disk's file system. The folder and its files are gone at exit. */
static char scratch[] = "/var/tmp/bysyscall-XXXXXX";

static void leave_scratch(void)
{
	unlink("a");
	unlink("b");
	rmdir(scratch);
}

static int scratch_file(void)
{
	static int fd;

	if (!fd && (!mkdtemp(scratch) || chdir(scratch) || atexit(leave_scratch) ||
		    (fd = creat("a", 0600)) < 0))
		err(1, "%s", scratch);
	return fd;
}

static void change_file(int failure)
{
	if (failure)
		err(1, "%s", scratch);
}

#define FOR_EACH_LOOP(X)                                                                       \
	X(getpid, KEEP(getpid()))                                                              \
	X(gettid, KEEP(gettid()))                                                              \
	X(getppid, KEEP(getppid()))                                                            \
	X(getuid, KEEP(getuid()))                                                              \
	X(geteuid, KEEP(geteuid()))                                                            \
	X(getgid, KEEP(getgid()))                                                              \
	X(getegid, KEEP(getegid()))                                                            \
	X(getresuid, uid_t ids[3]; getresuid(&ids[0], &ids[1], &ids[2]))                       \
	X(getresgid, gid_t ids[3]; getresgid(&ids[0], &ids[1], &ids[2]))                       \
	X(syscall_gettid, syscall(SYS_gettid))                                                 \
	X(syscall_getuid, syscall(SYS_getuid))                                                 \
	X(thread_clock, struct timespec time; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time))   \
	X(process_clock, struct timespec time; clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time)) \
	X(monotonic_clock, struct timespec time; clock_gettime(CLOCK_MONOTONIC, &time))        \
	X(getrusage_self, struct rusage usage; getrusage(RUSAGE_SELF, &usage))                 \
	X(getrusage_thread, struct rusage usage; getrusage(RUSAGE_THREAD, &usage))             \
	X(times, struct tms ticks; times(&ticks))                                              \
	X(clock, KEEP(clock()))                                                                \
	X(ping_pong, ping_pong())                                                              \
	X(inline_getpid, sys(SYS_getpid))                                                      \
	X(null_syscall, sys(SYS_getppid))                                                      \
	X(open, close(open("/etc/passwd", O_RDONLY)))                                          \
	X(stat, struct stat file; stat("/etc/passwd", &file))                                  \
	X(readdir, read_folder())                                                              \
	X(write, change_file(pwrite(scratch_file(), "x", 1, 0) != 1))                          \
	X(create, scratch_file(); change_file(close(creat("b", 0600)) || unlink("b")))         \
	X(rename, scratch_file(); change_file(rename("a", "b") || rename("b", "a")))           \
	X(mmap, munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1))       \
	X(udp_send, send_datagram())                                                           \
	X(fork_and_wait, fork_and_wait())

#define LOOP_ENTRY(name, ...) { #name, loop_##name },

FOR_EACH_LOOP(LOOP)
LOOP(floor, KEEP(constant()))
LOOP(libc_clock, struct timespec time; libc_clock_gettime(CLOCK_MONOTONIC, &time))

static const struct {
	const char *name;
	timed_loop *loop;
} loops[] = { FOR_EACH_LOOP(LOOP_ENTRY) };

static timed_loop *chosen, *yardstick = loop_floor;
static pthread_barrier_t start_line;
static sem_t has_called;

static void *be_idle(void *unused)
{
	chosen(1);
	sem_post(&has_called);
	pause();
	return unused;
}

static void *be_busy(void *result)
{
	pthread_barrier_wait(&start_line);
	time_pair((timed_loop *[]){ chosen, yardstick }, result);
	return NULL;
}

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	pthread_attr_setguardsize(&small, 0);
	if (pthread_create(&thread, &small, body, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static int print_mean(long turns)
{
	if (turns < 1)
		errx(2, "--turns needs a positive number");
	chosen(1);
	printf("%f\n", time_batch(chosen, turns) / (double)turns);
	return 0;
}

int main(int argc, char **argv)
{
	int busy = argc > 2 ? atoi(argv[2]) : 1, idle = argc > 3 ? atoi(argv[3]) : 0;
	pthread_t threads[MOST_BUSY];
	double results[MOST_BUSY][2];

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(loops); i++)
		if (!strcmp(argv[1], loops[i].name))
			chosen = loops[i].loop;
	if (chosen && argc == 4 && !strcmp(argv[2], "--turns"))
		return print_mean(atol(argv[3]));
	if (!chosen || busy < 1 || busy > MOST_BUSY)
		errx(2, "usage: calls NAME [BUSY [IDLE] | --turns COUNT]");

	if (strstr(argv[1], "_clock")) {
		libc_clock_gettime = dlsym(dlopen("libc.so.6", RTLD_NOW), "clock_gettime");
		yardstick = loop_libc_clock;
	}
	sem_init(&has_called, 0, 0);
	for (int i = 0; i < idle; i++) {
		start(be_idle, NULL);
		sem_wait(&has_called);
	}
	pthread_barrier_init(&start_line, NULL, busy);
	for (int i = 1; i < busy; i++)
		threads[i] = start(be_busy, &results[i]);
	be_busy(&results[0]);
	for (int i = 1; i < busy; i++)
		pthread_join(threads[i], NULL);
	qsort(results, busy, sizeof(results[0]), compare_doubles);
	printf("%f %f\n", results[busy - 1][0], results[busy - 1][1]);
	return 0;
}

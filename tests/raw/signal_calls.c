// SPDX-License-Identifier: MIT
/*
 * Usage: signal_calls action|mask inline|trapped
 *
 * Calls rt_sigaction or rt_sigprocmask with every mix of good and bad arguments, and prints each
 * call's result and effects. The output has no address that changes from run to run.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "late_site.h"
#include "sys.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(signal) (1UL << ((signal)-1))
#define PAGE 4096
#define SA_RESTORER 0x04000000
#define SET_SIZE 8

struct action {
	unsigned long handler, flags, restorer, mask;
};

enum place {
	NOWHERE,
	GOOD,
	UNALIGNED,
	READ_ONLY,
	UNREADABLE,
	STRADDLING,
	KERNEL,
	PLACES
};

static const char *const place_names[] = { "null",	 "good",       "unaligned", "read-only",
					   "unreadable", "straddling", "kernel" };
static const long sizes[] = { SET_SIZE, 0, 4, 16, (1L << 32) + SET_SIZE };
static bool is_trapped;

/* Read-only, writable and inaccessible pages, in that order. */
static char *pages;

static long call(long number, long first, const void *in, void *out, long size)
{
	return is_trapped ? late_syscall(number, first, (long)in, (long)out, size)
			  : sys(number, first, in, out, size);
}

static char *address_of(enum place place)
{
	char *const addresses[] = { NULL,	   pages + PAGE,     pages + PAGE + 67,
				    pages,	   pages + 2 * PAGE, pages + 2 * PAGE - 4,
				    (char *)-4096L };

	return addresses[place];
}

/* The read-only page keeps its zeroes. */
static void fill(const void *value, size_t size)
{
	memset(pages + PAGE, 0x11, PAGE);
	memcpy(address_of(GOOD), value, size);
	memcpy(address_of(UNALIGNED), value, size);
}

static void print_words(const char *name, const void *bytes, size_t size)
{
	printf(" %s", name);
	for (size_t at = 0; at < size; at += sizeof(long)) {
		unsigned long word;

		memcpy(&word, (const char *)bytes + at, sizeof(word));
		printf(" %lx", word);
	}
}

static void print_outcome(long result, enum place in, enum place out, long size, size_t out_size)
{
	printf(" in %s out %s size %ld: %ld", place_names[in], place_names[out], size, result);
	if (out == GOOD || out == UNALIGNED)
		print_words("old", address_of(out), out_size);
}

/* No signal arrives, so the handlers need not exist. */
static void try_action(long signal, const struct action *action, enum place in, enum place out,
		       long size)
{
	const struct action first = { 0x1000, SA_RESTORER | SA_RESTART, 0x2000, BIT(SIGINT) };
	struct action now = { 0 };

	sys(SYS_rt_sigaction, signal, &first, NULL, SET_SIZE);
	fill(action, sizeof(*action));
	printf("signal %ld flags %lx", signal, action->flags);
	print_outcome(call(SYS_rt_sigaction, signal, address_of(in), address_of(out), size), in,
		      out, size, sizeof(now));
	sys(SYS_rt_sigaction, signal, NULL, &now, SET_SIZE);
	print_words("now", &now, sizeof(now));
	putchar('\n');
}

static void try_actions(void)
{
	static const long signals[] = { SIGSYS,
					SIGUSR1,
					SIGKILL,
					32,
					64,
					65,
					0,
					-1,
					(1L << 32) + SIGSYS,
					(1L << 32) + SIGUSR1 };
	const struct action plain = { 0x3000, SA_RESTORER, 0x4000, BIT(SIGHUP) };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		for (enum place in = 0; in < PLACES; in++)
			for (enum place out = 0; out < PLACES; out++)
				for (size_t size = 0; size < ARRAY_SIZE(sizes); size++)
					try_action(signals[i], &plain, in, out, sizes[size]);
		/* Each flag and then all, with SIG_DFL, SIG_IGN and a function. */
		for (int bit = 0; bit <= 64; bit++) {
			for (unsigned long handler = 0; handler < 3; handler++) {
				const struct action odd = { handler, bit < 64 ? 1UL << bit : ~0UL,
							    0x4000, ~0UL };

				try_action(signals[i], &odd, GOOD, UNALIGNED, SET_SIZE);
			}
		}
	}
}

/* SIGSYS is left out, since a program cannot block it under --strict. */
static void try_mask(long how, enum place in, enum place out, long size)
{
	const uint64_t first = BIT(SIGINT) | BIT(SIGUSR1), set = ~(BIT(SIGINT) | BIT(SIGSYS));
	uint64_t now = 0;

	sys(SYS_rt_sigprocmask, SIG_SETMASK, &first, NULL, SET_SIZE);
	fill(&set, sizeof(set));
	printf("how %ld", how);
	print_outcome(call(SYS_rt_sigprocmask, how, address_of(in), address_of(out), size), in, out,
		      size, sizeof(now));
	sys(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &now, SET_SIZE);
	print_words("now", &now, sizeof(now));
	putchar('\n');
}

static void try_masks(void)
{
	static const long hows[] = { SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK,
				     3,		-1,	     (1L << 32) + SIG_SETMASK };

	for (size_t i = 0; i < ARRAY_SIZE(hows); i++)
		for (enum place in = 0; in < PLACES; in++)
			for (enum place out = 0; out < PLACES; out++)
				for (size_t size = 0; size < ARRAY_SIZE(sizes); size++)
					try_mask(hows[i], in, out, sizes[size]);
}

int main(int argc, char **argv)
{
	pages = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 3 || pages == MAP_FAILED ||
	    mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE) ||
	    mprotect(pages + 2 * PAGE, PAGE, PROT_NONE))
		return EXIT_FAILURE;
	setlinebuf(stdout);
	write_late_site();
	is_trapped = !strcmp(argv[2], "trapped");
	if (!strcmp(argv[1], "action"))
		try_actions();
	else
		try_masks();
	return EXIT_SUCCESS;
}

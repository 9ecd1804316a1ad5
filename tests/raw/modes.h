/* SPDX-License-Identifier: MIT */
/* Runs one body under several options of `bysyscall run`, and natively, which checks the test. */
#ifndef BYSYSCALL_TEST_MODES_H
#define BYSYSCALL_TEST_MODES_H

#include "../support/test.h"

#define GUARDED(style, options) \
	"GUARD=" style " bysyscall run " options " --hook $BUILD/tests/raw/fixtures/guard.so --"

#define IN_MODE(name, mode, words)                                         \
	TEST(name##_##mode, .prefix = "LD_PRELOAD= MODE=" #mode " " words) \
	{                                                                  \
		name();                                                    \
	}

#define TEST_IN_MODES(name)                                      \
	static void name(void);                                  \
	IN_MODE(name, natively, "")                              \
	IN_MODE(name, under_raw, "bysyscall run --raw --")       \
	IN_MODE(name, under_a_fast_hook, GUARDED("fast", ""))    \
	IN_MODE(name, under_strict, GUARDED("fast", "--strict")) \
	static void name(void)

#define TEST_IN_MODES_AND_HOOK_STYLES(name)                                    \
	static void name(void);                                                \
	IN_MODE(name, under_an_after_hook, GUARDED("after", ""))               \
	IN_MODE(name, under_a_slow_hook, GUARDED("slow", ""))                  \
	IN_MODE(name, under_a_strict_after_hook, GUARDED("after", "--strict")) \
	TEST_IN_MODES(name)

static inline bool mode_has(const char *word)
{
	return strstr(getenv("MODE") ?: "", word);
}

static inline bool is_strict(void)
{
	return mode_has("strict");
}

static inline bool is_hooked(void)
{
	return mode_has("hook") || is_strict();
}

/* The parentheses get past test.h's macro, to an instruction that can be patched. */
static inline long inline_syscall(long number, long a, long b, long c)
{
	return (arch_syscall)(number, a, b, c, 0, 0, 0);
}

/* guard.so refuses this call. The kernel does too, for another reason. */
static inline void expect_hook_if_any(void)
{
	CHECK_EQ(inline_syscall(SYS_unlinkat, -1, (long)"none", 0), is_hooked() ? -EROFS : -EBADF);
}

#endif

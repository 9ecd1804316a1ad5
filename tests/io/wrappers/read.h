/* SPDX-License-Identifier: MIT */
/* How the rows of io/wrapped.h that serve the read mode are tested: on a hot file. */
#ifndef BYSYSCALL_TEST_WRAPPERS_READ_H
#define BYSYSCALL_TEST_WRAPPERS_READ_H

#include "../files/hot_file.h"
#include "wrappers.h"

#define READ_WRAPPER(name, effect, expression)     \
	DEFINE_CALL(name, name, #name, expression) \
	TEST(name##_##effect, READING)             \
	{                                          \
		effect(call_##name);               \
	}

static inline bool read_is_copied(void)
{
	struct spy_cell *cell = spy_begin();

	CHECK_EQ(pread(fd, &(char){ 0 }, 1, 0), 1);
	spy_end(cell);
	return !spy_count(cell, SYS_pread64);
}

static inline void stops_the_copying(wrapper_call *call)
{
	start_hot();
	CHECK(invoke(call, ARGUMENTS));
	CHECK(!read_is_copied());
}

static inline void programs_handler(int number)
{
	(void)number;
	CHECK(!"the program got a fault");
}

/* Whatever the call does to the handler, a bad buffer is still no fault of the program's. */
static inline void hides_our_handler(wrapper_call *call)
{
	void *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	signal(SIGSEGV, programs_handler);
	start_hot();
	CHECK(invoke(call, ARGUMENTS));
	CHECK(pread(fd, forbidden, 1, 0) == -1 && errno == EFAULT);
}

#endif

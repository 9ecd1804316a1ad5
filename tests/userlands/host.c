// SPDX-License-Identifier: MIT
/* The cases of the program that has libdl, and gets libpthread only with a plugin. */
#include <dlfcn.h>

#include "../support/test.h"
#include "probed.h"

static void *from_plugin(const char *name)
{
	void *plugin = dlopen("plugin.so", RTLD_NOW | RTLD_LOCAL);

	CHECK(plugin);
	return dlsym(plugin, name);
}

TEST(no_failure_of_the_librarys_shows_in_dlerror)
{
	CHECK(!dlerror());
}

TEST(a_plugin_reaches_the_libpthread_that_it_brought)
{
	bool (*run_a_thread)(void) = from_plugin("run_a_thread");

	CHECK(run_a_thread());
}

static bool (*run_a_thread_again)(void);

static void call_what_libc_lacks(void)
{
	CHECK(run_a_thread_again());
	if (close_range)
		CHECK_OK(close_range(1000, 1000, 0));
}

/* In a forked child, that lock can be held for good. */
TEST(wrappers_do_not_wait_for_the_loaders_lock)
{
	void (*call_with_loader_locked)(void (*)(void)) = from_plugin("call_with_loader_locked");

	run_a_thread_again = from_plugin("run_a_thread");
	CHECK(run_a_thread_again());
	alarm(30);
	call_with_loader_locked(call_what_libc_lacks);
}

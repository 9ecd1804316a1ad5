// SPDX-License-Identifier: MIT
/* The cases of the program that has libdl, and gets libpthread only with a plugin. */
#include <dlfcn.h>

#include "../support/test.h"

TEST(no_failure_of_the_librarys_shows_in_dlerror)
{
	CHECK(!dlerror());
}

TEST(a_plugin_reaches_the_libpthread_that_it_brought)
{
	void *plugin = dlopen("plugin.so", RTLD_NOW | RTLD_LOCAL);
	bool (*run_a_thread)(void);

	CHECK(plugin);
	run_a_thread = dlsym(plugin, "run_a_thread");
	CHECK(run_a_thread());
}

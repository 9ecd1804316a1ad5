// SPDX-License-Identifier: MIT
/* Loading the user's hook. */
#include <dlfcn.h>
#include <stdio.h>

#include "runtime.h"

static bool initialising;

static bool needs_context(const void *function, const char *role, long number)
{
	const char *reason = function ? why_needs_context(function) : NULL;

	if (reason && plan.stats)
		dprintf(2, "bysyscall: the hook %s %s takes the slow path: %s\n", role,
			number == BYSYSCALL_EVERY ? "every call" : bysyscall_name(number) ?: "a call",
			reason);
	return reason;
}

int bysyscall_subscribe(long number, bysyscall_before *before, bysyscall_after *after)
{
	bool every = number == BYSYSCALL_EVERY;
	struct subscription new = { .before = before, .after = after };

	if (!initialising || number < BYSYSCALL_EVERY || number >= BYSYSCALL_NUMBERS - 1)
		return -1;
	new.before_needs_context = needs_context(before, "before", number);
	new.after_needs_context = needs_context(after, "after", number);
	for (long i = every ? 0 : number; i < (every ? BYSYSCALL_NUMBERS - 1 : number + 1); i++)
		subscriptions[i] = new;
	return 0;
}

int hook_load(const char *path)
{
	void *hook = dlopen(path, RTLD_NOW);
	int (*init)(void) = hook ? (int (*)(void))dlsym(hook, "bysyscall_hook_init") : NULL;
	int error;

	if (!init)
		return fail("cannot load the hook: %s; see libbysyscall(7)", dlerror());
	initialising = true;
	error = init();
	initialising = false;
	if (!error)
		return 0;
	for (int i = 0; i < BYSYSCALL_NUMBERS; i++)
		subscriptions[i] = (struct subscription){ 0 };
	return fail("the hook %s declined to start", path);
}

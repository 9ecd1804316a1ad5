// SPDX-License-Identifier: MIT
/* Loading the user's hook. */
#include <fcntl.h>
#include <unistd.h>

#include "host.h"
#include "runtime.h"

/* The stack grows as a main thread's does, so it needs room that other mappings reach last. */
#define FIRST_STACK (128UL << 10)
#define LARGEST_STACK (8UL << 20)
#define STACK_DISTANCE (64UL << 30)

static bool is_initialising;
static struct host host = { .subscribe = bysyscall_subscribe,
			    .on_new_task = bysyscall_on_new_task,
			    .thread_word = bysyscall_thread_word };
static struct opened_hook hook;
static const struct record *hooks_record;
static int init_result;
static bool has_stubs;

static const char *why_slow(const void *function, bool *needs_libc)
{
	const struct record *record;
	const char *reason;

	if (!is_within(function, hook_code))
		return "it is in another library";
	reason = cache_ask(AT_FDCWD, plan.hook, ABOUT_FUNCTION,
			   (const uint8_t *)function - hook_code.start, &record)
			 ?: record_string(record, record->objection);
	*needs_libc = !reason && record->needs_libc;
	return *needs_libc && !has_stubs ? "its imports cannot be diverted" : reason;
}

static enum pace pace_of(const void *function, const char *role, long number)
{
	bool needs_libc = false;
	const char *reason = function ? why_slow(function, &needs_libc) : NULL;

	if ((reason || needs_libc) && plan.stats)
		notice(STDERR_FILENO, "the hook ", role, " ",
		       number == BYSYSCALL_EVERY ? "every call" : bysyscall_name(number) ?: "a call",
		       " takes the slow path", reason ? ": " : " when it calls libc", reason, NULL);
	return reason ? PACE_SLOW : needs_libc ? PACE_LAZY : PACE_FAST;
}

int bysyscall_on_new_task(bysyscall_new_task *function)
{
	if (!is_initialising)
		return -1;
	on_new_task = function;
	greets_tasks = true;
	return 0;
}

int bysyscall_subscribe(long number, bysyscall_before *before, bysyscall_after *after)
{
	const bool every = number == BYSYSCALL_EVERY;
	struct subscription new = { .before = before, .after = after };

	if (!is_initialising || number < BYSYSCALL_EVERY || number >= BYSYSCALL_NUMBERS)
		return -1;
	new.before_pace = pace_of(before, "before", number);
	new.after_pace = pace_of(after, "after", number);
	for (long i = every ? 0 : number; i < (every ? BYSYSCALL_NUMBERS : number + 1); i++)
		subscriptions[i] = new;
	return 0;
}

#define IMPORT_ADDRESS(name) [FROM_##name] = (uintptr_t)(name),

static void link_hook(struct frame *unused)
{
	const struct record *record = hooks_record;
	const struct relocation *relocations = record_part(record, record->relocations.offset);
	const uintptr_t origins[] = { [FROM_BASE] = hook.base,
				      FOR_EACH_HOOK_IMPORT(IMPORT_ADDRESS) };
	void (**constructors)(void) = (void *)(hook.base + record->constructors.offset);

	(void)unused;
	for (const struct relocation *at = relocations;
	     at < relocations + record->relocations.count; at++)
		*(uintptr_t *)(hook.base + at->address) = origins[at->origin] + at->addend;
	hook.init = (int (*)(void))(hook.base + record->entry);
	for (size_t i = 0; i < record->constructors.count; i++)
		constructors[i]();
}

static const char *open_without_libc(void)
{
	if (!load_file(plan.hook, hooks_record, &hook_code))
		return "the hook cannot be mapped";
	hook.base = (uintptr_t)hook_code.start;
	context_call(&hook_context, link_hook, NULL);
	return NULL;
}

static void ask_host(struct frame *unused)
{
	(void)unused;
	hook = host.open(plan.hook, program_environment());
}

static const char *open_with_libc(void)
{
	const size_t size = loaded_size(hooks_record);
	const char *reason = host_start(&host);

	if (reason)
		return reason;
	hook_context.tls = host.tls;
	hook_context.stack = host.stack;
	/* Before the hook's constructors can open anything. */
	patch_hooks_libc(host.libc, host.libc_base, descriptors_watch);
	guards_descriptors = true;
	context_call(&hook_context, ask_host, NULL);
	if (hook.init)
		hook_code = (struct range){ (uint8_t *)hook.base, (uint8_t *)hook.base + size };
	return NULL;
}

static const char *open_hook(void)
{
	const char *reason = cache_ask(AT_FDCWD, plan.hook, ABOUT_HOOK, 0, &hooks_record);
	long stack;

	if (reason)
		return reason;
	stack = sys(SYS_mmap, own_address(0) - STACK_DISTANCE, FIRST_STACK, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_GROWSDOWN, -1, 0);
	if (sys_failed(stack))
		return "memory has run out";
	hook_context.stack = stack + FIRST_STACK;
	/* A mapping that is too large to fit above the stack would otherwise go right below it. */
	sys(SYS_mmap, hook_context.stack - LARGEST_STACK - page_size, page_size, PROT_NONE,
	    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	/* A real loader knows best what to say of a malformed file. */
	return hooks_record->needs_libc || hooks_record->objection.count ? open_with_libc()
									 : open_without_libc();
}

static void initialise(struct frame *unused)
{
	(void)unused;
	is_initialising = true;
	init_result = hook.init();
	is_initialising = false;
}

static void report_fault(const char *first, const char *second, const char *third)
{
	if (plan.is_first)
		notice(STDERR_FILENO, first, second, third, NULL);
	else
		notice(STDERR_FILENO, "'", program_name, "' runs unpatched: ", first, second, third,
		       NULL);
}

bool hook_load(void)
{
	const char *reason = open_hook();

	if (reason) {
		notice_unpatched(STDERR_FILENO, program_name, reason);
		return true;
	}
	if (!hook.init) {
		report_fault("cannot load the hook: ", hook.error, "; see libbysyscall(7)");
		return false;
	}
	/* Other questions have come between, and may have ended the record's life. */
	has_stubs = !cache_ask(AT_FDCWD, plan.hook, ABOUT_HOOK, 0, &hooks_record) &&
		    imports_divert(hooks_record, hook.base);
	context_call(&hook_context, initialise, NULL);
	if (!init_result)
		return true;
	memset(subscriptions, 0, sizeof(subscriptions));
	on_new_task = NULL;
	report_fault("the hook ", plan.hook, " declined to start");
	return false;
}

// SPDX-License-Identifier: MIT
/* The calls that the runtime watches for its own sake. */
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mman.h>

#include "core/options.h"
#include "core/process.h"
#include "core/seccomp.h"
#include "core/stats.h"
#include "inject/image.h"
#include "runtime.h"

bool is_sandboxed;

/* No thread can be running this code yet, so it is safe to patch. */
static void map_and_patch(struct frame *frame)
{
	const long *args = frame->call.args;
	struct image image;

	frame->call.result = make_call(&frame->call);
	if (sys_failed(frame->call.result) || image_open(&image, (int)args[4]))
		return;
	patch_mapping(&image, (uint8_t *)frame->call.result, args[5], args[1], (int)args[2]);
	image_close(&image);
}

static enum action serve_mmap(struct frame *frame)
{
	const long *args = frame->call.args;

	if (!(args[2] & PROT_EXEC) || (args[3] & (MAP_TYPE | MAP_ANONYMOUS)) != MAP_PRIVATE ||
	    LOAD(is_sandboxed))
		return ACTION_PASS;
	context_run(frame, map_and_patch);
	return ACTION_ANSWER;
}

/* With the lock held, so that the child's copy of the runtime context is whole. */
static void fork_in_context(struct frame *frame)
{
	frame->call.result = make_call(&frame->call);
	if (!frame->call.result)
		context_is_ours();
}

static bool is_plain_fork(const struct bysyscall_call *call)
{
	const uint64_t leaves_our_state = CLONE_VM | CLONE_SETTLS | CLONE_VFORK;

	if ((int)call->number == SYS_clone)
		return !(call->args[0] & leaves_our_state) && !call->args[1];
	return (int)call->number == SYS_fork;
}

static enum action serve_clone(struct frame *frame)
{
	if (!is_plain_fork(&frame->call) || LOAD(is_sandboxed))
		return ACTION_JUMP;
	context_run(frame, fork_in_context);
	return ACTION_ANSWER;
}

static enum action serve_sigreturn(struct frame *frame)
{
	(void)frame;
	return ACTION_JUMP;
}

static void start_following(struct frame *frame)
{
	const long *args = frame->call.args;

	context_unlock_on_death(true);
	if ((int)frame->call.number == SYS_execve)
		frame->tracer = follow_exec(&plan, AT_FDCWD, (const char *)args[0], 0);
	else
		frame->tracer =
			follow_exec(&plan, (int)args[0], (const char *)args[1], (int)args[4]);
	context_unlock_on_death(false);
}

static enum action serve_exec(struct frame *frame)
{
	frame->tracer = NULL;
	if (!LOAD(is_sandboxed))
		context_run(frame, start_following);
	return ACTION_PERFORM;
}

void exec_failed(struct frame *frame)
{
	follow_cancel(frame->tracer);
}

static enum action serve_seccomp(struct frame *frame)
{
	const long *args = frame->call.args;

	if (installs_filter((int)frame->call.number, args[0], args[1], args[2]) &&
	    !options.allow_seccomp) {
		STORE(is_sandboxed, true);
		for (enum call call = 0; call < SYMBOL_COUNT; call++)
			STORE(process->gates[BY_NUMBER][call], 0);
	}
	return ACTION_PASS;
}

static void report(struct frame *frame)
{
	(void)frame;
	patch_report();
	if (plan.answers)
		stats_report();
}

static enum action serve_exit(struct frame *frame)
{
	if (!LOAD(is_sandboxed))
		context_run(frame, report);
	return ACTION_PASS;
}

void services_start(void)
{
	subscriptions[SYS_mmap].service = serve_mmap;
	subscriptions[SYS_fork].service = subscriptions[SYS_vfork].service = serve_clone;
	subscriptions[SYS_clone].service = subscriptions[SYS_clone3].service = serve_clone;
	subscriptions[SYS_rt_sigreturn].service = serve_sigreturn;
	subscriptions[SYS_execve].service = subscriptions[SYS_execveat].service = serve_exec;
	subscriptions[SYS_prctl].service = subscriptions[SYS_seccomp].service = serve_seccomp;
	if (plan.stats)
		subscriptions[SYS_exit_group].service = serve_exit;
}

// SPDX-License-Identifier: MIT
/* The calls that the runtime watches for its own sake. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/connect/process.h"
#include "core/options.h"
#include "core/report/stats.h"
#include "core/seccomp/seccomp.h"
#include "signals.h"
#include "threads.h"

bysyscall_new_task *on_new_task;
bool greets_tasks, guards_descriptors;

/* The last PR_SET_PTRACER, which children do not inherit. */
static struct {
	long pid;
	int32_t allowed;
} ptracer;

/* No thread can be running this code yet, so it is safe to patch. */
static void map_and_patch(struct frame *frame)
{
	frame->call.result = make_call(&frame->call);
	if (!sys_failed(frame->call.result))
		patch_library(&frame->call);
}

static enum action serve_mmap(struct frame *frame)
{
	const long *args = frame->call.args;

	if (!(args[2] & PROT_EXEC) || (args[3] & (MAP_TYPE | MAP_ANONYMOUS)) != MAP_PRIVATE ||
	    LOAD(is_sandboxed))
		return ACTION_PASS;
	context_run(&runtime_context, map_and_patch, frame);
	return ACTION_ANSWER;
}

/* With the lock held, so that the child's copy of each context is whole. */
static void fork_in_context(struct frame *frame)
{
	frame->call.result = make_call(&frame->call);
	if (frame->call.result)
		return;
	context_is_ours();
	forget_early_signals();
	if (plan.strict)
		strict_switch(true);
}

static bool is_plain_fork(const struct bysyscall_call *call)
{
	const uint64_t leaves_our_state = CLONE_VM | CLONE_SETTLS | CLONE_VFORK;

	if ((int)call->number == SYS_clone)
		return !(call->args[0] & leaves_our_state) && !call->args[1];
	return (int)call->number == ARCH_SYS_fork;
}

static void greet_task(struct frame *frame)
{
	(void)frame;
	threads_give_word();
	if (on_new_task)
		on_new_task();
}

void task_started(struct frame *frame)
{
	if (plan.strict)
		strict_arm(frame);
	if (greets_tasks)
		context_run(&hook_context, greet_task, frame);
}

static enum action serve_clone(struct frame *frame)
{
	if (is_go && (int)frame->call.number == SYS_clone)
		give_go_a_tls(&frame->call);
	if (!is_plain_fork(&frame->call) || LOAD(is_sandboxed))
		return ACTION_JUMP;
	context_run(&runtime_context, fork_in_context, frame);
	if (!frame->call.result && greets_tasks)
		context_run(&hook_context, greet_task, frame);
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

	plan.ptracer = ptracer.allowed && ptracer.pid == sys(SYS_getpid) ? ptracer.allowed : 0;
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
		context_run(&runtime_context, start_following, frame);
	return ACTION_PERFORM;
}

/* Afterwards even a write() might be fatal. */
static void warn_of_sandbox(struct frame *frame)
{
	(void)frame;
	notice(STDERR_FILENO, "'", program_name, "' installs a seccomp filter, so what it ",
	       plan.strict ? "execs" : "loads or execs",
	       " from now on runs unpatched; if the filter permits, set BYSYSCALL_SECCOMP=allow",
	       NULL);
}

static enum action serve_seccomp(struct frame *frame)
{
	const long *args = frame->call.args;

	if (!installs_filter((int)frame->call.number, args[0], args[1], args[2]) ||
	    options.allow_seccomp || LOAD(is_sandboxed))
		return ACTION_PASS;
	if (*plan.hook)
		context_run(&runtime_context, warn_of_sandbox, frame);
	STORE(is_sandboxed, true);
	for (enum call call = 0; call < SYMBOL_COUNT; call++)
		STORE(process.gates[BY_NUMBER][call], 0);
	return ACTION_PASS;
}

static void note_ptracer(int32_t allowed)
{
	ptracer.pid = sys(SYS_getpid);
	ptracer.allowed = allowed;
}

static enum action serve_prctl(struct frame *frame)
{
	if ((int)frame->call.args[0] != PR_SET_PTRACER || LOAD(is_sandboxed))
		return serve_seccomp(frame);
	frame->call.result = make_call(&frame->call);
	if (!frame->call.result)
		note_ptracer((int32_t)frame->call.args[1]);
	return ACTION_ANSWER;
}

static void report(struct frame *frame)
{
	(void)frame;
	patch_report();
	if (plan.answers && plan.stats)
		stats_report();
}

static enum action serve_exit(struct frame *frame)
{
	if (!LOAD(is_sandboxed))
		context_run(&runtime_context, report, frame);
	return ACTION_PASS;
}

/* An architecture's number for a call that it lacks is negative. */
static void offer(long number, service *function)
{
	if (number >= 0)
		subscriptions[number].service = function;
}

void services_start(void)
{
	follows_tasks = plan.strict || greets_tasks;
	subscriptions[SYS_mmap].service = serve_mmap;
	offer(ARCH_SYS_fork, serve_clone);
	offer(ARCH_SYS_vfork, serve_clone);
	subscriptions[SYS_clone].service = subscriptions[SYS_clone3].service = serve_clone;
	subscriptions[SYS_rt_sigreturn].service = serve_sigreturn;
	subscriptions[SYS_execve].service = subscriptions[SYS_execveat].service = serve_exec;
	subscriptions[SYS_prctl].service = serve_prctl;
	subscriptions[SYS_seccomp].service = serve_seccomp;
	if (guards_descriptors) {
		offer(SYS_close, descriptors_guard);
		offer(SYS_close_range, descriptors_guard);
		offer(ARCH_SYS_dup2, descriptors_guard);
		offer(SYS_dup3, descriptors_guard);
	}
	if (plan.ptracer)
		note_ptracer(plan.ptracer);
	if (plan.stats)
		subscriptions[SYS_exit_group].service = serve_exit;
}

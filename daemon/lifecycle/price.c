// SPDX-License-Identifier: MIT
/* What a group's hooks cost every program, by the kernel's own statistics. */
#include <bpf/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/control.h"
#include "command.h"
#include "instance.h"

#include "bysyscall.skel.h"

/* The syscall hook's cost is mostly the kernel's slow way out: this share of a null syscall. */
#define SYSCALL_HOOK_SHARE 0.44
#define NULL_SYSCALLS 2000

static union description with, without;
static double null_syscall, start_time, start_cost;
static int statistics = -1;

static struct bpf_prog_info runs_of(const char *name)
{
	const int link = instance_open_pin(name);
	struct bpf_link_info attached = { 0 };
	struct bpf_prog_info runs = { 0 };
	int program;

	bpf_obj_get_info_by_fd(link, &attached, &(__u32){ sizeof(attached) });
	program = bpf_prog_get_fd_by_id(attached.prog_id);
	bpf_obj_get_info_by_fd(program, &runs, &(__u32){ sizeof(runs) });
	close(program);
	close(link);
	return runs;
}

static double seconds_so_far(void)
{
	struct bysyscall *programs = bysyscall__open();
	struct bpf_program *program;
	double seconds = 0;

	if (!programs)
		return 0;
	bpf_object__for_each_program(program, programs->obj) {
		const char *section = bpf_program__section_name(program);
		struct bpf_prog_info runs;

		if (!hook_is_needed(section, &with) || hook_is_needed(section, &without))
			continue;
		runs = runs_of(bpf_program__name(program));
		seconds += strcmp(section, SYSCALL_HOOK)
				   ? (double)runs.run_time_ns / 1e9
				   : (double)runs.run_cnt * null_syscall * SYSCALL_HOOK_SHARE;
	}
	bysyscall__destroy(programs);
	return seconds;
}

/* The best of several, since we may be preempted. */
static double time_null_syscall(void)
{
	double best = 1;

	for (int i = 0; i < 5; i++) {
		const double start = seconds_now();

		for (int j = 0; j < NULL_SYSCALLS; j++)
			syscall(SYS_getpgid, -1);
		if (seconds_now() - start < best)
			best = seconds_now() - start;
	}
	return best / NULL_SYSCALLS;
}

void price_start(unsigned int group)
{
	if (!group || !instance_describe(&with))
		return;
	without = with;
	without.request.groups &= ~group;
	without.has_light_hooks |=
		group == GROUP_FILES && with.request.backend != BACKEND_TRACEPOINT;
	null_syscall = time_null_syscall();
	statistics = bpf_enable_stats(BPF_STATS_RUN_TIME);
	start_cost = seconds_so_far();
	start_time = seconds_now();
}

double price_finish(void)
{
	double price;

	if (statistics < 0)
		return 0;
	price = seconds_so_far() - start_cost;
	close(statistics);
	statistics = -1;
	return price / (seconds_now() - start_time);
}

// SPDX-License-Identifier: MIT
/* Loading and attaching. Nothing here outlives the command unless it is pinned afterwards. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arch/arch.h"
#include "command.h"
#include "groups.h"
#include "instance.h"
#include "kernel_features.h"
#include "query.h"
#include "syscall_classes.h"

#include "bysyscall.skel.h"

/* Long enough for a context switch, which may_be_in_hook() learns from. */
#define CALIBRATION_MICROSECONDS 1000
#define TSC_TRIALS 16

static void choose_programs(struct bysyscall *programs, const union description *description)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->obj)
		bpf_program__set_autoload(
			program, hook_is_needed(bpf_program__section_name(program), description));
	bpf_program__set_autoload(programs->progs.watch_inode,
				  description->request.groups & GROUP_PATHS);
	bpf_program__set_autoattach(programs->progs.recount, false);
}

static int configure(struct bysyscall *programs, const union description *description)
{
	const struct request *request = &description->request;
	struct settings *settings = &programs->rodata->settings;
	/* libbpf closes this one, which only gives the tables' shape. */
	const int pattern = table_create(0);

	settings->groups = request->groups;
	settings->slots = request->slots;
	settings->tenants = description->tenants;
	settings->o_direct = O_DIRECT;
	settings->arch = ARCH_AUDIT;
	settings->has_light_hooks = description->has_light_hooks;
	settings->has_fentry = description->backend == BACKEND_FENTRY;
	settings->sees_chdir = settings->has_fentry || description->taxes_syscalls;
	settings->required_count = required_count;
	memcpy(settings->required_syscalls, required_syscalls,
	       required_count * sizeof(*required_syscalls));
	classify_syscalls(settings->syscall_classes);

	choose_programs(programs, description);
	return pattern < 0 || bpf_map__set_inner_map_fd(programs->maps.tables, pattern) ||
	       getrandom(&settings->password, sizeof(settings->password), 0) < 0 ||
	       tables_find_key(settings->hash_key);
}

/* Other flags come and go, so it is the one that follows prctl() every time. */
static __u32 find_no_tsc_flag(const struct bysyscall *programs)
{
	const int program = bpf_program__fd(programs->progs.read_thread_flags);
	__u32 flag = ~0U;

	for (int i = 0; i < TSC_TRIALS; i++) {
		if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV))
			return 0;
		flag &= run_program_on(program, NULL, 0);
		prctl(PR_SET_TSC, PR_TSC_ENABLE);
		flag &= ~run_program_on(program, NULL, 0);
	}
	return flag;
}

static void list_hooks(const struct bpf_object_skeleton *skeleton, union description *description)
{
	char *hooks = description->hooks;

	for (int i = 0; i < skeleton->prog_cnt; i++) {
		size_t used = strlen(hooks);

		if (*skeleton->progs[i].link &&
		    bpf_program__expected_attach_type(*skeleton->progs[i].prog) != BPF_TRACE_ITER)
			snprintf(hooks + used, sizeof(description->hooks) - used, "%s ",
				 bpf_program__section_name(*skeleton->progs[i].prog));
	}
}

/* If a virtual CPU is held up, a short sleep can be over before the kernel has switched away. */
static void sleep_until_switched(void)
{
	struct rusage before = { 0 }, after;

	getrusage(RUSAGE_THREAD, &before);
	do
		usleep(CALIBRATION_MICROSECONDS);
	while (!getrusage(RUSAGE_THREAD, &after) && after.ru_nvcsw == before.ru_nvcsw);
}

/* on_switch notices preempted hooks, so it is attached before the others. */
static int attach(struct bysyscall *programs)
{
	programs->bss->no_tsc_flag = find_no_tsc_flag(programs);
	programs->links.on_switch = bpf_program__attach(programs->progs.on_switch);
	if (!programs->links.on_switch)
		return -1;
	sleep_until_switched();
	programs->bss->is_calibrated = true;
	return bysyscall__attach(programs);
}

/* Some kernels load fexit programs and then fail to attach them, so only this is a fair probe. */
static struct bysyscall *try_backend(union description *description, enum backend backend)
{
	const unsigned int groups = description->request.groups;
	struct bysyscall *programs = bysyscall__open();
	int error;

	if (!programs)
		return NULL;
	description->has_light_hooks = backend == BACKEND_LIGHT;
	description->backend = backend == BACKEND_LIGHT ? BACKEND_TRACEPOINT : backend;
	description->taxes_syscalls = hook_is_needed(SYSCALL_HOOK, description);

	if (!configure(programs, description) && !bysyscall__load(programs) && !attach(programs) &&
	    (backend == BACKEND_FENTRY ||
	     tracepoints_suffice(programs, backend == BACKEND_LIGHT ? groups : 0))) {
		list_hooks(programs->skeleton, description);
		return programs;
	}
	error = errno;
	bysyscall__destroy(programs);
	errno = error;
	return NULL;
}

/* Only the hook on every syscall sees a dup2(), so here files must be asked for. */
static struct bysyscall *try_tracepoints(union description *description)
{
	struct request *request = &description->request;
	struct bysyscall *programs = NULL;

	if (request->backend != BACKEND_TRACEPOINT && request->groups != description->optional)
		request->groups &= ~description->optional;
	if (request->backend != BACKEND_TRACEPOINT && !(request->groups & GROUP_FILES))
		programs = try_backend(description, BACKEND_LIGHT);
	return programs ?: try_backend(description, BACKEND_TRACEPOINT);
}

struct bysyscall *instance_load(union description *description)
{
	enum backend wanted = description->request.backend;
	struct bysyscall *programs = NULL;

	if (kernel_require_bpf() || ((description->request.groups & GROUP_PATHS) &&
				     kernel_require(FEATURE_PATH_TRACEPOINTS)))
		return NULL;
	/* Now, since a container may mount the first overlay long after the hooks were loaded. */
	if (description->request.groups & GROUP_PATHS)
		kernel_has(FEATURE_OVERLAYS);

	if (wanted == BACKEND_FENTRY || (wanted == BACKEND_AUTO && kernel_has(FEATURE_FENTRY)))
		programs = try_backend(description, BACKEND_FENTRY);
	if (!programs && wanted != BACKEND_FENTRY)
		programs = try_tracepoints(description);
	if (programs)
		return programs;

	if (wanted == BACKEND_FENTRY)
		fail("the kernel refused the fentry hooks: %m; use --hooks auto or tracepoint");
	else if (errno == EPERM)
		fail("BPF tracing is denied to this process; it needs CAP_BPF and CAP_PERFMON, and "
		     "a kernel that is not in lockdown=confidentiality");
	else
		fail("the kernel refused the BPF programs: %m; set BYSYSCALL_DEBUG=1 to see why");
	return NULL;
}

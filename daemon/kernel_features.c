// SPDX-License-Identifier: MIT
#include "kernel_features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "proc.h"
#include "sys.h"
#include "variables.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define UPGRADE "; upgrade to Linux 5.19 or later"

/* A stack map needs CAP_BPF, whatever the sysctls say. */
static int try_privileged_map(void)
{
	const int fd = bpf_map_create(BPF_MAP_TYPE_STACK, NULL, 0, sizeof(__u32), 1, NULL);

	return fd < 0 ? fd : close(fd);
}

static bool probe_bpf(void)
{
	return try_privileged_map() != -ENOSYS;
}

static bool probe_bpf_rights(void)
{
	const int error = try_privileged_map();

	return error != -EPERM && error != -EACCES;
}

static bool probe_syscall_programs(void)
{
	return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SYSCALL, NULL) > 0;
}

static bool probe_bpf_loop(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_loop, NULL);
}

static bool probe_btf(void)
{
	return !access(KERNEL_BTF, R_OK);
}

/* This only saves loading all the hooks in vain. Some kernels load them, and do not attach them. */
static bool probe_fentry(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_btf_id = libbpf_find_vmlinux_btf_id("commit_creds", BPF_TRACE_FEXIT));
	const int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", nothing,
				     ARRAY_SIZE(nothing), &options);

	return fd >= 0 && !close(fd);
}

/* It is the later of the tracepoints that the group needs. */
static bool probe_path_tracepoints(void)
{
	return libbpf_find_vmlinux_btf_id("cap_capable", BPF_TRACE_RAW_TP) > 0;
}

static bool probe_ring_tracepoints(void)
{
	return libbpf_find_vmlinux_btf_id("io_uring_create", BPF_TRACE_RAW_TP) > 0;
}

static bool probe_old_ring_tracepoint(void)
{
	return libbpf_find_vmlinux_btf_id("io_uring_submit_sqe", BPF_TRACE_RAW_TP) > 0;
}

/* This loads its module, whose types the hooks need, and mounts nothing. */
static bool probe_overlays(void)
{
	const long context = sys(SYS_fsopen, "overlay", 0);

	return context >= 0 && !close((int)context);
}

/* Before Linux 5.19, the sysctl that keeps users from loading programs refuses them all of bpf().
 */
static bool probe_users_open_pins(void)
{
	struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	/* With no exit signal, so that it is there to wait for even if SIGCHLD is ignored. */
	const long child = sys(SYS_clone, 0);
	int status = 0;

	if (!child)
		_exit(!sys(SYS_capset, &self, none) && bpf_obj_get("") == -EPERM);
	return child < 0 || waitpid((pid_t)child, &status, __WALL) < 0 || !status;
}

/* Older kernels enter all the pages of a map at once, when it is mapped. */
static bool probe_lazy_mappings(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	const int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(__u32), 1, 1, &options);
	void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char is_resident = true;

	mincore(mapping, 1, &is_resident);
	munmap(mapping, 1);
	close(fd);
	return !(is_resident & 1);
}

static bool probe_vdso_getrandom(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

	return vdso && dlsym(vdso, ARCH_VDSO_GETRANDOM);
}

static bool probe_io_uring(void)
{
	return proc_sysctl("kernel/io_uring_disabled") != 2;
}

static bool probe_user_dispatch(void)
{
	return !sys(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
}

/* A feature that something requires says what is so of a kernel without it. */
static const struct {
	bool (*probe)(void);
	const char *without;
} features[FEATURE_COUNT] = {
	[FEATURE_BPF] = { probe_bpf,
			  "has no bpf(); boot a kernel built with CONFIG_BPF_SYSCALL=y" },
	[FEATURE_BPF_RIGHTS] = { probe_bpf_rights,
				 "says that BPF is denied to this process; run it on the host, "
				 "with CAP_BPF, "
				 "CAP_PERFMON and CAP_SYS_ADMIN, and outside any seccomp filter" },
	[FEATURE_SYSCALL_PROGRAMS] = { probe_syscall_programs, "lacks BPF syscall programs "
							       "(BPF_PROG_TYPE_SYSCALL)" UPGRADE },
	[FEATURE_BPF_LOOP] = { probe_bpf_loop, "lacks the bpf_loop helper" UPGRADE },
	[FEATURE_BTF] = { probe_btf, "has no BTF at " KERNEL_BTF "; mount /sys, or boot a kernel "
				     "built with CONFIG_DEBUG_INFO_BTF=y" },
	[FEATURE_FENTRY] = { .probe = probe_fentry },
	[FEATURE_PATH_TRACEPOINTS] = { probe_path_tracepoints, "lacks the tracepoints for the "
							       "paths group; upgrade to Linux "
							       "6.14 or later, or leave it out" },
	[FEATURE_RING_TRACEPOINTS] = { .probe = probe_ring_tracepoints },
	[FEATURE_OLD_RING_TRACEPOINT] = { .probe = probe_old_ring_tracepoint },
	[FEATURE_OVERLAYS] = { .probe = probe_overlays },
	[FEATURE_USERS_OPEN_PINS] = { .probe = probe_users_open_pins },
	[FEATURE_LAZY_MAPPINGS] = { .probe = probe_lazy_mappings },
	[FEATURE_VDSO_GETRANDOM] = { .probe = probe_vdso_getrandom },
	[FEATURE_IO_URING] = { .probe = probe_io_uring },
	[FEATURE_USER_DISPATCH] = { probe_user_dispatch, "lacks Syscall User Dispatch, which "
							 "--strict needs; leave that out" },
};

bool kernel_has(enum feature feature)
{
	if (!getenv(VARIABLE_DEBUG))
		libbpf_set_print(NULL);
	return features[feature].probe();
}

int kernel_require(enum feature feature)
{
	struct utsname kernel;

	if (kernel_has(feature))
		return 0;
	uname(&kernel);
	return fail("Linux %s %s", kernel.release, features[feature].without);
}

int kernel_require_bpf(void)
{
	for (enum feature feature = 0; feature <= FEATURE_BTF; feature++)
		if (kernel_require(feature))
			return -1;
	return 0;
}

// SPDX-License-Identifier: MIT
/* Whether this machine can run the daemon, and what to tell the operator if not. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/arch.h"
#include "command.h"
#include "instance.h"

#define MINIMUM_KERNEL "5.19"
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

int require_root(const char *subcommand)
{
	if (geteuid())
		return fail("%s needs root; run 'sudo bysyscall %s'", subcommand, subcommand);
	return 0;
}

static int too_old(const char *feature)
{
	struct utsname kernel;

	uname(&kernel);
	return fail("Linux %s lacks %s; upgrade to Linux " MINIMUM_KERNEL " or later",
		    kernel.release, feature);
}

int require_kernel_support(void)
{
	int probe;

	if (!getenv("BYSYSCALL_DEBUG"))
		libbpf_set_print(NULL);
	/* A stack map needs CAP_BPF, whatever the sysctls say. */
	probe = bpf_map_create(BPF_MAP_TYPE_STACK, NULL, 0, sizeof(__u32), 1, NULL);
	if (probe == -ENOSYS)
		return fail("the kernel has no bpf(); boot one built with CONFIG_BPF_SYSCALL=y");
	if (probe == -EPERM || probe == -EACCES)
		return fail("BPF is denied to this process; run it on the host, with CAP_BPF, "
			    "CAP_PERFMON and CAP_SYS_ADMIN, and outside any seccomp filter");
	if (probe >= 0)
		close(probe);

	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SYSCALL, NULL) <= 0)
		return too_old("BPF syscall programs (BPF_PROG_TYPE_SYSCALL)");
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_loop, NULL) == 0)
		return too_old("the bpf_loop helper");
	if (access(KERNEL_BTF, R_OK))
		return fail("the kernel has no BTF at " KERNEL_BTF "; mount /sys, or boot a kernel "
			    "built with CONFIG_DEBUG_INFO_BTF=y");
	return 0;
}

/* It is the later of the tracepoints that the group needs. */
bool kernel_supports_paths(void)
{
	if (!getenv("BYSYSCALL_DEBUG"))
		libbpf_set_print(NULL);
	return libbpf_find_vmlinux_btf_id("cap_capable", BPF_TRACE_RAW_TP) > 0;
}

int require_paths_support(void)
{
	struct utsname kernel;

	if (kernel_supports_paths())
		return 0;
	uname(&kernel);
	return fail("Linux %s lacks the tracepoints for the paths group; upgrade to Linux 6.14 or "
		    "later, or leave it out",
		    kernel.release);
}

/* Such a user could write to the table from a program of their own. When in doubt, they can. */
static bool users_can_load_programs(void)
{
	FILE *sysctl = fopen("/proc/sys/kernel/unprivileged_bpf_disabled", "re");
	int setting;

	if (!sysctl)
		return true;
	setting = fgetc(sysctl);
	fclose(sysctl);
	return setting != '1' && setting != '2';
}

/* From the members of @gid, or from any user. */
static bool hides_processes(const char *mount_table, __u32 gid)
{
	FILE *mounts = setmntent(mount_table, "re");
	bool hides = false;

	/* The last mount covers the others. */
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		const char *exempt = hasmntopt(mount, "gid");

		if (!strcmp(mount->mnt_dir, "/proc"))
			hides = hasmntopt(mount, "hidepid") &&
				!(exempt && strtoul(exempt + strlen("gid="), NULL, 10) == gid);
	}
	if (mounts)
		endmntent(mounts);
	return hides;
}

/* In a container with the host's pid namespace, only the first process has the host's /proc. */
enum root_only why_root_only(__u32 gid)
{
	if (users_can_load_programs())
		return ROOT_ONLY_SYSCTL;
	return hides_processes("/proc/self/mounts", gid) || hides_processes("/proc/1/mounts", gid)
		       ? ROOT_ONLY_HIDEPID
		       : ROOT_ONLY_NO;
}

const char *root_only_text(enum root_only why)
{
	return why == ROOT_ONLY_HIDEPID
		       ? "/proc has hidepid, and the table would show users what that hides; give "
			 "--group the group that /proc exempts"
		       : "with kernel.unprivileged_bpf_disabled=0, users could alter the table; "
			 "set "
			 "it to 2 and start again";
}

bool kernel_has_vdso_getrandom(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

	return vdso && dlsym(vdso, ARCH_VDSO_GETRANDOM);
}

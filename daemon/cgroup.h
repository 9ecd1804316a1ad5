/* SPDX-License-Identifier: MIT */
/* What a process's control group says of it. Each returns false if it has no such name. */
#ifndef BYSYSCALL_CGROUP_H
#define BYSYSCALL_CGROUP_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The innermost systemd service or scope, such as "nginx.service". */
bool cgroup_unit(pid_t pid, char *name, size_t size);
/* The first twelve digits of a container's id, as podman and Docker show it. */
bool cgroup_container(pid_t pid, char *name, size_t size);

#endif

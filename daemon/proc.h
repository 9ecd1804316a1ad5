/* SPDX-License-Identifier: MIT */
/* All that the command reads in /proc. A process can write most of what that says of it. */
#ifndef BYSYSCALL_PROC_H
#define BYSYSCALL_PROC_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define EVERY_PROCESS 0
/* Its id may be another in the namespace that /proc shows. */
#define THIS_PROCESS (-1)

/* What these three return lasts until the next call of any function here. */
const char *proc_path(pid_t pid, const char *name);
/* Ends with a NUL, which @size leaves out. It is empty if the file cannot be read. */
const char *proc_read(pid_t pid, const char *name, size_t *size);
const char *proc_name(pid_t pid);

FILE *proc_open(pid_t pid, const char *name);
/* Where a link leads, or "". The caller frees it. */
char *proc_link(pid_t pid, const char *name);
/* A number from the process's status, or -1. */
long proc_field(pid_t pid, const char *label);
/* A process, and then its descendants. The caller frees them. NULL after a message. */
pid_t *proc_tree(pid_t root, size_t *count);
/* The process itself, unless its first thread has ended. Zero if none has memory any more. */
pid_t proc_live_thread(pid_t pid);
/* Whether it is a copy of its parent, and has not run another program. */
bool proc_is_fork(pid_t pid);
bool proc_runs_same_file(pid_t first, pid_t second);
bool proc_has_thread(pid_t pid, const char *name);

/* The innermost systemd service or scope, such as "nginx.service". */
bool proc_unit(pid_t pid, char *name, size_t size);
/* The outermost, which is the one that the system's systemd knows. */
bool proc_system_unit(pid_t pid, char *name, size_t size);
/* The first twelve digits of a container's id, as podman and Docker show it. */
bool proc_container(pid_t pid, char *name, size_t size);

/* Whether this process's /proc hides others' from the members of @gid, or from any user. */
bool proc_hides_processes(pid_t pid, gid_t gid);
/* Such as "kernel/io_uring_disabled", or -1. */
long proc_sysctl(const char *name);

#endif

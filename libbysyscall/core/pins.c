// SPDX-License-Identifier: MIT
/* Opening what the daemon has published. */
#include <errno.h>
#include <linux/bpf.h>
#include <stddef.h>

#include "inquire.h"
#include "sys.h"
#include "table.h"

long pin_open(const char *path)
{
	union bpf_attr attr = { .pathname = (uintptr_t)path };

	return sys(SYS_bpf, BPF_OBJ_GET, &attr, offsetof(union bpf_attr, file_flags));
}

bool can_open(const char *path)
{
	const long fd = open_as_the_loader_does(path);

	if (fd >= 0)
		sys(SYS_close, fd);
	return fd >= 0;
}

enum reason pin_failure(long error)
{
	switch (-error) {
	case EACCES:
	case EPERM:
	case EROFS:
		return REASON_DENIED;
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case EAGAIN:
		return REASON_NO_RESOURCES;
	default:
		return REASON_NO_DAEMON;
	}
}

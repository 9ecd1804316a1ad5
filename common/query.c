// SPDX-License-Identifier: MIT
#include "query.h"

#include <linux/audit.h>
#include <stdint.h>

#include "abi/filter_machine.h"
#include "compiler.h"
#include "sys.h"

#define ROW(needs, name, ...) { needs, SYS_##name, { __VA_ARGS__ } },
#define ANSWERED_ROW(name, group, kind) ALWAYS(ROW, NEED_##name, name)

const struct call_pattern required_syscalls[] = { FOR_EACH_IDENTITY_CALL(
	ANSWERED_ROW) FOR_EACH_LIBRARY_SYSCALL(ROW) FOR_EACH_RAW_SYSCALL(ROW) };
const unsigned int required_count = sizeof(required_syscalls) / sizeof(*required_syscalls);

_Static_assert(sizeof(required_syscalls) / sizeof(*required_syscalls) <= MOST_REQUIRED_SYSCALLS,
	       "the daemon has room");

/* Null under musl. */
EXPORT extern const char *gnu_get_libc_version(void) __attribute__((weak));

bool glibc_is_at_least(int major, int minor)
{
	const char *text = gnu_get_libc_version ? gnu_get_libc_version() : "0";
	int parts[2] = { 0 };

	for (int i = 0; i < 2; i++, text += *text == '.')
		for (; *text >= '0' && *text <= '9'; text++)
			parts[i] = parts[i] * 10 + *text - '0';
	return parts[0] != major ? parts[0] > major : parts[1] >= minor;
}

/* A filter sees all 64 bits of each argument. */
long open_as_the_loader_does(const char *path)
{
#ifdef SYS_open
	if (!gnu_get_libc_version)
		return sys(SYS_open, path, MUSL_OPEN_FLAGS);
	if (!glibc_is_at_least(2, 26))
		return sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
#else
	if (!gnu_get_libc_version)
		return sys(SYS_openat, AT_FDCWD, path, MUSL_OPEN_FLAGS);
#endif
	return sys(SYS_openat, ARCH_LOADERS_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

long query_daemon(struct connect_query *query)
{
	const long fd = open_as_the_loader_does(QUERY_PIN);
	long length;

	if (fd < 0)
		return fd;
	query->magic = QUERY_MAGIC;
	length = sys(SYS_read, fd, query, sizeof(*query));
	sys(SYS_close, fd);
	if (length < 0)
		return length;
	return length == sizeof(*query) && query->result <= ENROL_BUSY ? query->result
								       : ENROL_STOPPED;
}

static bool allows(const struct sock_fprog *filter, const struct call_pattern *call)
{
	struct machine machine = { *call, .arch = ARCH_AUDIT };
	enum verdict verdict = VERDICT_PENDING;

	while (verdict == VERDICT_PENDING && machine.next < filter->len) {
		machine.instruction = filter->filter[machine.next];
		verdict = machine_step(&machine);
	}
	return verdict == VERDICT_ALLOW;
}

unsigned int refusals_of(const struct sock_fprog *filter, unsigned int wanted)
{
	unsigned int refused = 0;

	for (const struct call_pattern *at = required_syscalls;
	     at < required_syscalls + required_count; at++)
		if ((at->needed_by & wanted & ~refused) && !allows(filter, at))
			refused |= at->needed_by & wanted;
	return refused;
}

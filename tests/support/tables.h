/* Getting at a table as the library does, but without it. */
#ifndef BYSYSCALL_TEST_TABLES_H
#define BYSYSCALL_TEST_TABLES_H

#include "abi/control.h"
#include "broker.h"
#include "required_syscalls.h"

#define TABLE_SIZE(slots) (sizeof(struct table) + (slots) * sizeof(struct slot))
#define TABLES_DIR BROKER_FS "/private/tables"

static inline long open_pin(const char *path)
{
	const union bpf_attr pin = { .pathname = (uintptr_t)path };

	return sys(SYS_bpf, BPF_OBJ_GET, &pin, offsetof(union bpf_attr, file_flags));
}

/* Returns -1 if the broker gives nothing. */
static inline int fetch_table(void)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	const int socket = (int)connect_to_broker(0);
	const ssize_t length = recvmsg(socket, &message, 0);
	int table = -1;

	CHECK_OK(length);
	if (length)
		memcpy(&table, CMSG_DATA((struct cmsghdr *)control), sizeof(table));
	close(socket);
	return table;
}

/* No table has fewer slots than a container's. It closes the descriptor. */
static inline const struct table *map_table(long fd)
{
	const size_t size = TABLE_SIZE(TENANT_SLOTS);
	const struct table *table = mmap(NULL, size, PROT_READ, MAP_SHARED, (int)fd, 0);

	CHECK(table != MAP_FAILED);
	CHECK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0) == MAP_FAILED);
	close((int)fd);
	return table;
}

#endif

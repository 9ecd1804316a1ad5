// SPDX-License-Identifier: MIT
#include "ring.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "compiler.h"
#include "doorbell.h"
#include "sys.h"
#include "table.h"

/* Never unmapped, since another thread may be reading it. */
static const struct doorbell *doorbell;
static __u64 doorbells_instance;

void doorbell_attach(__u64 instance)
{
	long fd, address;

	if (__atomic_exchange_n(&doorbells_instance, instance, __ATOMIC_RELAXED) == instance)
		return;
	fd = pin_open(PUBLIC_DOORBELL);
	if (fd < 0)
		return;
	address = sys(SYS_mmap, NULL, sizeof(*doorbell), PROT_READ, MAP_SHARED, fd, 0);
	sys(SYS_close, fd);
	if (!sys_failed(address))
		STORE(doorbell, (const struct doorbell *)address);
}

bool doorbell_ring(struct enrolment *call, enum reason *result)
{
	const struct doorbell *bell = LOAD(doorbell);
	const size_t random_size = offsetof(struct ring, call) - offsetof(struct ring, key);
	struct ring ring = { .call = *call };
	struct mailbox letter;

	if (!bell || sys(SYS_getrandom, ring.key, random_size, GRND_NONBLOCK) != (long)random_size)
		return false;
	ring.password = bell->password;
	sys(SYS_wait4, DOORBELL_PID, NULL, WNOHANG, NULL, &ring);
	letter = bell->mailboxes[ring.mailbox % MAILBOXES];
	__asm__("" : "+m"(letter)); /* or the compiler may read the mailbox again */
	if (letter.tag != mailbox_tag(&letter, ring.key) || letter.result > ENROL_BUSY ||
	    letter.result == ENROL_STOPPED)
		return false;
	*call = letter.reply;
	*result = (enum reason)letter.result;
	return true;
}

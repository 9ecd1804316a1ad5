// SPDX-License-Identifier: MIT
#include "inquire.h"

#include <linux/audit.h>
#include <stdint.h>

#include "compiler.h"
#include "filter_machine.h"
#include "sys.h"

#define QUESTION(needs, name, ...) { needs, SYS_##name, { __VA_ARGS__ } },
#define ANSWER_QUESTION(name, group, kind) ALWAYS(QUESTION, NEED_##name, name)

/* Most inquiries want only the first part. */
static const struct call_pattern questions[] = { FOR_EACH_IDENTITY_CALL(
	ANSWER_QUESTION) FOR_EACH_LIBRARY_NEED(QUESTION) FOR_EACH_RAW_NEED(QUESTION) };

#define COUNT_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */
#define CORE_QUESTIONS (0 FOR_EACH_IDENTITY_CALL(COUNT_ONE) FOR_EACH_CORE_NEED(COUNT_ONE))
#define ALL_QUESTIONS (sizeof(questions) / sizeof(*questions))

/* Null under musl. */
EXPORT extern const char *gnu_get_libc_version(void) __attribute__((weak));

static __u16 loaders_open(void)
{
#ifdef SYS_open
	if (!gnu_get_libc_version)
		return SYS_open;
#endif
	return SYS_openat;
}

long open_as_the_loader_does(const char *path)
{
#ifdef SYS_open
	if (loaders_open() == SYS_open)
		return sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
#endif
	return sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

struct inquiry inquiry_about(unsigned int wanted)
{
	const unsigned int count = wanted & (IO_NEEDS | NEED_RAW) ? ALL_QUESTIONS : CORE_QUESTIONS;

	/* The daemon cannot wait for a page. */
	_Static_assert(sizeof(questions) <= 4096, "two loads reach all its pages");
	if (wanted) {
		(void)*(const volatile __u32 *)&questions[0].needed_by;
		(void)*(const volatile __s32 *)&questions[count - 1].args[KNOWN_ARGUMENTS - 1];
	}
	return (struct inquiry){
		INQUIRY_MAGIC, (uintptr_t)questions,
		ARCH_AUDIT,    wanted,
		count,	       .shared_calls = { loaders_open(), SYS_read, SYS_close }
	};
}

long inquire(long fd, struct inquiry *inquiry)
{
	const long length = sys(SYS_read, fd, inquiry, sizeof(*inquiry));

	if (length < 0)
		return length;
	/* Children that a signal handler forked meanwhile may have read it all. */
	return length == sizeof(*inquiry) && inquiry->result <= ENROL_BUSY ? inquiry->result
									   : ENROL_BUSY;
}

void inquiry_close(struct open_inquiry *inquiry)
{
	if (inquiry->fd >= 0)
		sys(SYS_close, inquiry->fd);
	inquiry->fd = -1;
}

long inquiry_open(struct open_inquiry *inquiry)
{
	long result = inquiry->fd = open_as_the_loader_does(INQUIRY_PIN);

	if (inquiry->fd >= 0)
		result = inquire(inquiry->fd, &inquiry->content);
	if (result)
		inquiry_close(inquiry);
	return result;
}

long inquire_once(struct inquiry *inquiry)
{
	struct open_inquiry once = { .content = *inquiry };
	const long result = inquiry_open(&once);

	inquiry_close(&once);
	*inquiry = once.content;
	return result;
}

static bool allows(const struct sock_fprog *filter, const struct call_pattern *question)
{
	struct machine machine = { *question, .arch = ARCH_AUDIT };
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

	for (const struct call_pattern *at = questions; at < questions + ALL_QUESTIONS; at++)
		if ((at->needed_by & wanted & ~refused) && !allows(filter, at))
			refused |= at->needed_by & wanted;
	return refused;
}

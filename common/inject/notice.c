// SPDX-License-Identifier: MIT
#include "notice.h"

#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <time.h>

#include "sys.h"

#define LONGEST_PART 256
#define UTF8_OF_CONTROLS 0xc2

char *decimal(char *end, uint64_t number)
{
	do
		*--end = (char)('0' + number % 10);
	while (number /= 10);
	return end;
}

/* Bytes from 0x80 to 0x9f are controls too, unless they continue another character. */
static bool is_control(uint8_t previous, uint8_t byte)
{
	return byte < ' ' || byte == 0x7f ||
	       (byte >= 0x80 && byte < 0xa0 && (previous < 0x80 || previous == UTF8_OF_CONTROLS));
}

static char *append(char *at, const char *end, const char *part)
{
	for (int i = 0; part[i] && i < LONGEST_PART && at < end; i++, at++)
		*at = (char)(is_control(i ? at[-1] : 0, part[i]) ? '?' : part[i]);
	return at;
}

/* A broken pipe, or a file at its limit, would otherwise kill the program. */
static void write_quietly(int fd, const char *line, size_t length)
{
	const uint64_t mask =
		signals_block(SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGTTOU));
	uint64_t raised, pending = 0;
	long result;

	sys(SYS_rt_sigpending, &pending, sizeof(pending));
	result = sys(SYS_write, fd, line, length);
	raised = result == -EPIPE ? SIGNAL_BIT(SIGPIPE) : SIGNAL_BIT(SIGXFSZ);
	if ((result == -EPIPE || result == -EFBIG) && !(pending & raised))
		sys(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){ 0 }, sizeof(raised));
	signals_restore(mask);
}

void notice(int fd, ...)
{
	char line[2 * LONGEST_PART];
	const char *end = line + sizeof(line) - 1;
	char *at = append(line, end, "bysyscall: ");
	va_list parts;

	va_start(parts, fd);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it has just been started */
	for (const char *part; (part = va_arg(parts, const char *));)
		at = append(at, end, part);
	va_end(parts);
	*at++ = '\n';
	write_quietly(fd, line, at - line);
}

void notice_unpatched(int fd, const char *program, const char *reason)
{
	notice(fd, "'", program, "' runs unpatched: ", reason, NULL);
}

// SPDX-License-Identifier: MIT
/* The library is silent when it can do nothing. `run` need not be. */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "abi/connect.h"
#include "command.h"
#include "find.h"
#include "launch.h"
#include "names.h"

bool daemon_is_visible(void)
{
	return !access(QUERY_PIN, F_OK) || errno != ENOENT;
}

static bool is_static(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	/* A dynamic loader has no interpreter either. */
	bool lacks_loader = elf_kind(elf) == ELF_K_ELF && strncmp(basename(path), "ld-", 3) != 0 &&
			    strncmp(basename(path), "ld.so", 5) != 0;
	GElf_Phdr segment;

	for (int i = 0; lacks_loader && gelf_getphdr(elf, i, &segment); i++)
		lacks_loader = segment.p_type != PT_INTERP;
	elf_end(elf);
	close(fd);
	return lacks_loader;
}

void preflight_check(const struct launch *launch, const char *program)
{
	char found[PATH_MAX];

	if (launch->hook)
		return;
	if (!launch->raw && is_static(find_program(program, found)))
		fail("'%s' is static, so no preload reaches it; %s", program,
		     launch->io_modes ? "--io needs a program that is linked with glibc dynamically"
				      : "try --raw");
	else if (!(launch->io_modes & ~(MODE_READ | MODE_PATHS)) && !daemon_is_visible())
		fail("no daemon is running, so the calls that need one go to the kernel; run 'sudo "
		     "bysyscall'");
}

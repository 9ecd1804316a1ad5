// SPDX-License-Identifier: MIT
/* The loader puts preloads right after the program. If nothing there asked for us, the system did.
 */
#include "origin.h"

#include <stdlib.h>
#include <string.h>

#include "dynsym.h"

#define OUR_NAME "libbysyscall"

enum verdict {
	UNDECIDED,
	ASKED_FOR,
	UNASKED
};

/* The file may have been copied under another name. */
static bool is_listed(const char *path, const char *list)
{
	const char *slash = strrchr(path, '/');

	return list && (strstr(list, OUR_NAME) || strstr(list, slash ? slash + 1 : path));
}

static int judge(struct dl_phdr_info *object, size_t size, void *preloads)
{
	(void)size;
	if (dynsym_is_ours(object))
		return is_listed(object->dlpi_name, preloads) ? ASKED_FOR : UNASKED;
	/* What comes after libc was needed by a library, or opened. */
	if (dynsym_needs(object, OUR_NAME) || strstr(object->dlpi_name, "/libc.so"))
		return ASKED_FOR;
	return UNDECIDED;
}

bool is_preloaded_everywhere(void)
{
	return dl_iterate_phdr(judge, secure_getenv("LD_PRELOAD")) == UNASKED;
}

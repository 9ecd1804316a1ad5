// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "command.h"
#include "instance.h"
#include "run/lasting_cache.h"

int stop_command(int argc, char **argv)
{
	static const struct option options[] = { { "unmount", no_argument, NULL, 'u' },
						 COMMON_OPTIONS };
	union description description;
	bool was_running, unmounts = false;

	while (next_option(argc, argv, options) != -1)
		unmounts = true;
	expect_no_operands(argc, argv);
	if (require_root("stop") || lock_acquire())
		return EXIT_FAILURE;

	was_running = instance_describe(&description);
	if (instance_withdraw() || mounts_remove() ||
	    (unmounts && (for_each_match(TABLES_DIR "/*", remove) || mounts_remove_broker())))
		return EXIT_FAILURE;
	lasting_caches_remove();
	puts(was_running ? "bysyscall: stopped" : "bysyscall: not running");
	return EXIT_SUCCESS;
}

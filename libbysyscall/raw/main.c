// SPDX-License-Identifier: MIT
/* What the runtime does before the program's first instruction. */
#include <stdlib.h>
#include <unistd.h>

#include "core/connect/connect.h"
#include "core/options.h"
#include "core/report/stats.h"
#include "core/symbols/libc.h"
#include "runtime.h"
#include "signals.h"

/* So that the runtime, with the table, adds under 3 MB of address space. */
#define MOST_SLOTS 32768

static void take_over(void)
{
	static char *const name = program_name;
	const void *vdso_clock;

	options_read();
	monitor.has_stats = plan.stats;
	options.waits_until_hot &= !plan.stats;
	stats_program = &name;
	if (plan.answers)
		connect_at_start(MOST_SLOTS);
	if (*plan.hook && !hook_load() && plan.is_first) {
		tracer_reap(&plan);
		sys(SYS_exit_group, EXIT_FAILURE);
	}
	plan.is_first = false;

	services_start();
	signals_start();
	vdso_clock = vdso_find();
	if (plan.answers)
		answers_start(vdso_clock);
	vdso_hide_hooked();
	dispatch_start();
	patch_loaded_objects();
}

void runtime_main(struct frame *unused)
{
	(void)unused;
	program_start();
	cache_start();
	/* It now takes the old program's memory apart, on another CPU if there is one. */
	tracer_release(&plan);

	/* Valgrind runs our code as the program's, and must know of every mapping and signal. */
	if (libc_secure_getenv("VALGRIND_LAUNCHER")) {
		notice_unpatched(STDERR_FILENO, program_name, "it runs under Valgrind");
		plan.strict = false;
	} else {
		take_over();
	}
	tracer_reap(&plan);
	if (plan.strict)
		strict_start();
}

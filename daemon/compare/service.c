// SPDX-License-Identifier: MIT
/*
 * Times a slice of a running service, paused or not. Its unit of work is its most frequent call of
 * those that reach the library. It makes as many of them for the same work either way.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "command.h"
#include "compare.h"
#include "live/live.h"

/* Long enough for the modes to take up their sockets again, and for a tick to be a small part. */
#define SETTLE_SECONDS 0.06
#define SLICE_SECONDS 0.19
#define FEWEST_UNITS 20

static struct clients clients;
static char unit[sizeof(clients.all->rows->name)];

static double units_done(const char *name)
{
	double units = 0;

	FOR_EACH_CLIENT(client, &clients)
		for (const struct row *row = client->rows; row < client->rows + client->row_count;
		     row++)
			if (!strcmp(row->name, name))
				units += row->bypassed + row->passed;
	return units;
}

/* A server's replies come first. How often it reads, or polls a clock, depends on its speed. */
static void choose_unit(void)
{
	strcpy(unit, "socket write");
	if (units_done(unit) >= FEWEST_UNITS)
		return;
	FOR_EACH_CLIENT(client, &clients)
		for (const struct row *row = client->rows; row < client->rows + client->row_count;
		     row++)
			if (row->bypassed + row->passed > 0 &&
			    units_done(row->name) > units_done(unit))
				strcpy(unit, row->name);
}

/* Adds each process's CPU time to its element, or takes it away. One that has ended gets zero. */
static void add_cpu_times(double *times, int sign)
{
	for (size_t i = 0; i < clients.count; i++) {
		const struct client *client = &clients.all[i];
		struct timespec time;
		clockid_t clock;

		if (!client->address || (i && client[-1].pid == client->pid))
			continue;
		if (clock_getcpuclockid(client->pid, &clock) || clock_gettime(clock, &time))
			times[i] = 0;
		else
			times[i] += sign * seconds_of(time);
	}
}

static bool run_slice(double *cpu)
{
	double *times = allocate(clients.count, sizeof(*times));
	bool is_whole = observe_sleep(SETTLE_SECONDS);

	observe_sample(&clients);
	add_cpu_times(times, -1);
	is_whole = is_whole && observe_sleep(SLICE_SECONDS);
	observe_sample(&clients);
	add_cpu_times(times, 1);
	*cpu = 0;
	for (size_t i = 0; i < clients.count; i++)
		*cpu += times[i];
	free(times);
	return is_whole;
}

int service_prepare(pid_t pid)
{
	if (clients_require(&clients, pid))
		return -1;
	FOR_EACH_CLIENT(client, &clients)
		if (client->monitor.is_paused)
			return fail("process %d is paused; run 'bysyscall resume %d' first",
				    client->pid, pid);
	return 0;
}

/* Workers come and go. */
static int find_again(void)
{
	clients_free(&clients);
	return clients_require(&clients, clients.root);
}

int service_measure(enum side side, struct cost *cost)
{
	if (find_again())
		return -1;
	observe_start(&clients);
	clients_pause(&clients, side == WITHOUT);
	if (!run_slice(&cost->cpu))
		return fail("interrupted");
	if (!*unit)
		choose_unit();
	if (units_done(unit) < FEWEST_UNITS)
		return fail("process %d has too little activity to judge; put it under load, and "
			    "check it with 'bysyscall status -p %d'",
			    clients.root, clients.root);
	cost->cpu /= units_done(unit);
	return 0;
}

const char *service_unit(void)
{
	return unit;
}

void service_finish(void)
{
	clients_pause(&clients, false);
	if (clients.count && proc_field(clients.root, "Tgid") > 0 && !find_again())
		clients_pause(&clients, false);
	observe_stop(&clients);
}

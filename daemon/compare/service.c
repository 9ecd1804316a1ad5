// SPDX-License-Identifier: MIT
/*
 * Times a slice of a running service, under some trial. Its unit of work is its most frequent call
 * of those that reach the library. It makes as many of them for the same work either way.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "command.h"
#include "compare.h"

/* Long enough for a tick to be a small part. A slice grows until it has its units. */
#define SLICE_SECONDS 0.19
#define MOST_PARTS 6
#define FEWEST_UNITS 20

static struct clients clients;
static char unit[sizeof(clients.all->rows->name)];
static bool has_unit;

static double units_done(const char *name)
{
	double units = 0;

	FOR_EACH_CLIENT(client, &clients)
		FOR_EACH_ROW(row, client)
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
		FOR_EACH_ROW(row, client)
			if (row->bypassed + row->passed > 0 &&
			    units_done(row->name) > units_done(unit))
				strcpy(unit, row->name);
}

/* Since the last call. A process that has ended has lost its counts, and so its time is left out.
 */
static double cpu_time_taken(void)
{
	double sum = 0;

	FOR_EACH_CLIENT(client, &clients) {
		struct timespec time;
		clockid_t clock;

		if (!client->address || (client > clients.all && client[-1].pid == client->pid) ||
		    clock_getcpuclockid(client->pid, &clock) || clock_gettime(clock, &time))
			continue;
		sum += client->row_count ? seconds_of(time) - client->cpu_time : 0;
		client->cpu_time = seconds_of(time);
	}
	return sum;
}

/* Workers come and go. */
static int find_again(void)
{
	if (clients_require(&clients))
		return -1;
	FOR_EACH_CLIENT(client, &clients)
		if (client->monitor.switches.lasting.is_paused)
			return fail("process %d is paused; run 'bysyscall resume' on it first",
				    client->pid);
	return 0;
}

int service_prepare(const struct subject *subject)
{
	clients.subject = subject;
	if (find_again())
		return -1;
	FOR_EACH_CLIENT(client, &clients)
		if (lease_holds(client->monitor.trial_until, lease_now()))
			return fail("process %d is being measured; wait until that has ended",
				    client->pid);
	observe_start();
	return 0;
}

static void add_calls(struct slice *slice)
{
	FOR_EACH_CLIENT(client, &clients)
		FOR_EACH_ROW(row, client) {
			const size_t bit = ffs((int)row->mode) - 1;

			if (bit >= ARRAY_SIZE(slice->seen))
				continue;
			slice->seen[bit] += row->bypassed + row->passed;
			slice->bypassed[bit] += row->bypassed;
		}
}

static void add_delays(struct delays *sum)
{
	FOR_EACH_CLIENT(client, &clients) {
		const struct delays *delays = &client->monitor.delays;

		sum->count += delays->count;
		sum->total += delays->total;
		sum->longest = MAX(sum->longest, delays->longest);
	}
}

int service_slice(struct switching trial, double settle, bool must_work, struct slice *slice)
{
	double units = 0, cpu = 0, seconds;

	*slice = (struct slice){ .cpus = 0 };
	if (find_again())
		return -1;
	if (!observe_sleep(&clients, settle, &trial))
		return fail("interrupted");
	FOR_EACH_CLIENT(client, &clients)
		if (client->address)
			CLIENT_SET(client, delays, 0, 0, 0);
	observe_sample(&clients);
	cpu_time_taken();
	seconds = -seconds_now();
	for (int part = 0; part < MOST_PARTS && units < FEWEST_UNITS; part++) {
		if (!observe_sleep(&clients, SLICE_SECONDS, &trial))
			return fail("interrupted");
		observe_sample(&clients);
		cpu += cpu_time_taken();
		if (!has_unit && !units)
			choose_unit();
		units += units_done(unit);
		add_calls(slice);
	}
	seconds += seconds_now();
	add_delays(&slice->delays);
	slice->cpus = cpu / seconds;
	slice->is_idle = units < FEWEST_UNITS;
	has_unit |= !slice->is_idle;
	if (!slice->is_idle)
		slice->cost = (struct cost){ seconds / units, cpu / units };
	else if (must_work)
		return fail("%s has too little activity to judge; put it under load, and check it "
			    "with 'bysyscall status -p %d'",
			    subject_name(clients.subject), clients.all->pid);
	return 0;
}

struct clients *service_clients(void)
{
	return &clients;
}

const char *service_unit(void)
{
	return unit;
}

void service_finish(void)
{
	observe_stop(&clients);
}

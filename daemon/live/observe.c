// SPDX-License-Identifier: MIT
/* A client counts its calls only while somebody observes it. */
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "live.h"
#include "signal_mask.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_ "

static const uint64_t ending_signals = SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) |
				       SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM) |
				       SIGNAL_BIT(SIGPIPE);

/* A lease lasts this much longer than it should need to, in milliseconds. */
#define SPARE_LEASE 400

static uint64_t our_lease;
static bool has_tried;

void observe_start(void)
{
	signals_block(ending_signals);
}

/* The fields that change. */
static void refresh(struct client *client)
{
	struct monitor now;

	if (!client_read(client, client->address, &now, sizeof(now)))
		return;
	client->monitor.switches = now.switches;
	client->monitor.observed_until = now.observed_until;
	client->monitor.trial_until = now.trial_until;
	client->monitor.delays = now.delays;
}

/* Another observer's lease may be the longer. */
static void lease(struct client *client, const struct switching *trial)
{
	const struct monitor *monitor = &client->monitor;
	uint8_t modes;

	refresh(client);
	if (!lease_holds(monitor->observed_until, our_lease))
		CLIENT_SET(client, observed_until, our_lease);
	if (trial)
		CLIENT_SET(client, trial_until, our_lease);
	CLIENT_SET(client, is_observed, true);
	modes = monitor->switches.lasting.modes;
	if (trial)
		CLIENT_SET(client, switches.trial.changes,
			   modes ^ ((modes | trial->added) & ~trial->removed), trial->pauses);
}

/* Returns false if a signal has come. It takes effect in observe_stop(). */
static bool nap(double seconds)
{
	const time_t whole = (time_t)seconds;
	const struct timespec time = { whole, (long)((seconds - (double)whole) * 1e9) };
	const long number =
		sys(SYS_rt_sigtimedwait, &ending_signals, NULL, &time, sizeof(ending_signals));

	return number < 0 || raise((int)number);
}

bool observe_sleep(struct clients *clients, double seconds, const struct switching *trial)
{
	our_lease = lease_now() + (uint64_t)(seconds * 1000) + SPARE_LEASE;
	has_tried |= !!trial;
	FOR_EACH_CLIENT(client, clients)
		if (client->address)
			lease(client, trial);
	return nap(seconds);
}

void observe_stop(struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients) {
		uint64_t until = 0;

		if (!client->address)
			continue;
		if (has_tried)
			CLIENT_SET(client, switches.trial.is_on, false);
		client_read(client, &client->address->observed_until, &until, sizeof(until));
		if (until == our_lease)
			CLIENT_SET(client, observed_until, 0);
	}
	clients_free(clients);
	/* Children that were forked during a trial have it too, and may have left the family. */
	while (has_tried && lease_holds(our_lease, lease_now()))
		usleep(10000);
	signals_unblock(ending_signals);
}

static bool name_row(const struct client *client, const struct call_table *table, size_t index,
		     struct row *row)
{
	char text[LONGEST_TEXT];
	const char *name;

	if (!client_read(client, table->names + index, &name, sizeof(name)) ||
	    !client_text(client, name, text) || !*text || strlen(text) >= sizeof(row->name) ||
	    text[strspn(text, NAME_LETTERS)])
		return false;
	strcpy(row->name, text);
	return !table->modes ||
	       client_read(client, table->modes + index, &row->mode, sizeof(row->mode));
}

static double growth(uint64_t *last, uint64_t now)
{
	const uint64_t before = *last;

	*last = now;
	return now > before ? (double)(now - before) : 0;
}

static void sample_table(struct client *client, const struct call_table *table)
{
	struct call_count counts[MOST_ROWS];
	const char *reasons[MOST_ROWS];
	const size_t size = table->size;

	if (size > MOST_ROWS - client->row_count ||
	    !client_read(client, table->counts, counts, size * sizeof(*counts)) ||
	    !client_read(client, table->reasons, reasons, size * sizeof(*reasons)))
		return;
	for (size_t i = 0; i < size; i++) {
		struct row *row = &client->rows[client->row_count];

		if (!*row->name && !name_row(client, table, i, row))
			return;
		client->row_count++;
		row->bypassed = growth(&row->last.bypassed, counts[i].bypassed);
		row->passed = growth(&row->last.passed, counts[i].passed);
		if (row->mode)
			row->passed -= row->passed < row->bypassed ? row->passed : row->bypassed;
		row->reason = reasons[i];
		row->reason_place = table->reasons + i;
	}
}

void observe_sample(struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients) {
		client->row_count = 0;
		if (client->address)
			refresh(client);
		for (int i = 0; client->address && i < CALL_TABLES; i++)
			sample_table(client, &client->monitor.tables[i]);
	}
}

/* A mode that has stood aside does not say why again, and --stats has yet to report its reasons. */
void observe_forget_reasons(struct clients *clients)
{
	observe_sample(clients);
	FOR_EACH_CLIENT(client, clients)
		FOR_EACH_ROW(row, client)
			if (row->reason && !client->monitor.has_stats &&
			    (row->mode & client_ready_modes(client)))
				(void)!pwrite(client->memory, &(void *){ NULL }, sizeof(void *),
					      (off_t)row->reason_place);
}

const char *client_reason(const struct client *client, unsigned int modes, char into[LONGEST_TEXT])
{
	const struct row *busiest = NULL;

	for (const struct row *row = client->rows; row < client->rows + client->row_count; row++)
		if ((row->mode & modes) && row->reason &&
		    (!busiest || row->passed > busiest->passed))
			busiest = row;
	return busiest ? client_text(client, busiest->reason, into) : NULL;
}

void observe_for_a_second(struct clients *clients)
{
	double seconds;

	observe_start();
	observe_forget_reasons(clients);
	observe_sleep(clients, 0, NULL);
	seconds = -seconds_now();
	observe_sample(clients);
	observe_sleep(clients, 1, NULL);
	seconds += seconds_now();
	observe_sample(clients);
	FOR_EACH_CLIENT(client, clients)
		FOR_EACH_ROW(row, client) {
			row->bypassed /= seconds;
			row->passed /= seconds;
		}
}

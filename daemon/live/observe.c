// SPDX-License-Identifier: MIT
/* A client counts its calls only while somebody observes it. */
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "command.h"
#include "live.h"
#include "signal_mask.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_ "

static const uint64_t ending_signals = SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) |
				       SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM) |
				       SIGNAL_BIT(SIGPIPE);

/* Observers share a lock, so that only the last to leave stops the counting. */
void observe_start(const struct clients *clients)
{
	signals_block(ending_signals);
	FOR_EACH_CLIENT(client, clients) {
		if (!client->address)
			continue;
		flock(client->memory, LOCK_SH | LOCK_NB);
		if (pwrite(client->memory, &(uint32_t){ 0 }, sizeof(uint32_t),
			   (off_t)&client->address->observed_calls) > 0)
			client_set(client, offsetof(struct monitor, is_observed), true);
	}
}

static void stop_counting(const struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients)
		if (client->address && !flock(client->memory, LOCK_EX | LOCK_NB))
			client_set(client, offsetof(struct monitor, is_observed), false);
}

void observe_stop(struct clients *clients)
{
	stop_counting(clients);
	clients_free(clients);
	/* Children that were forked meanwhile count too. */
	if ((clients->root == EVERY_PROCESS || proc_field(clients->root, "Tgid") > 0) &&
	    !clients_find(clients, clients->root))
		stop_counting(clients);
	clients_free(clients);
	signals_unblock(ending_signals);
}

bool observe_sleep(double seconds)
{
	const time_t whole = (time_t)seconds;
	const struct timespec time = { whole, (long)((seconds - (double)whole) * 1e9) };
	const long number =
		sys(SYS_rt_sigtimedwait, &ending_signals, NULL, &time, sizeof(ending_signals));

	/* It takes effect in observe_stop(). */
	return number < 0 || raise((int)number);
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
	}
}

void observe_sample(struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients) {
		client->row_count = 0;
		for (int i = 0; client->address && i < CALL_TABLES; i++)
			sample_table(client, &client->monitor.tables[i]);
	}
}

void observe_for_a_second(struct clients *clients)
{
	struct timespec start, end;
	double seconds;

	observe_start(clients);
	clock_gettime(CLOCK_MONOTONIC, &start);
	observe_sample(clients);
	observe_sleep(1);
	clock_gettime(CLOCK_MONOTONIC, &end);
	observe_sample(clients);
	seconds = seconds_of(end) - seconds_of(start);
	FOR_EACH_CLIENT(client, clients)
		for (struct row *row = client->rows; row < client->rows + client->row_count;
		     row++) {
			row->bypassed /= seconds;
			row->passed /= seconds;
		}
}

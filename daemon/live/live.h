/* SPDX-License-Identifier: MIT */
/* Observing and pausing running processes. Whatever is read from one is untrusted. */
#ifndef BYSYSCALL_LIVE_H
#define BYSYSCALL_LIVE_H

#include <stdbool.h>
#include <sys/types.h>

#include "json_text.h"
#include "monitor.h"
#include "proc.h"

#define MOST_ROWS 48
#define LONGEST_TEXT 256

/* One kind of call. The counts are those between the last two samples. */
struct row {
	char name[32];
	unsigned int mode;
	double bypassed, passed;
	const char *reason; /* in the process */
	struct call_count last;
};

/* A process has one of these for each of our libraries, or else one without a library. */
struct client {
	pid_t pid;
	int error; /* if it may not be examined */
	int memory;
	char library[64];
	const struct monitor *address; /* NULL in a library that is too old to have one */
	struct monitor monitor;
	size_t row_count;
	struct row rows[MOST_ROWS];
};

struct clients {
	pid_t root;
	size_t count;
	struct client *all;
};

#define FOR_EACH_CLIENT(client, clients)                \
	for (struct client * (client) = (clients)->all; \
	     (client) < (clients)->all + (clients)->count; (client)++)

/* clients.c: returns -1 after a message. */
int clients_find(struct clients *clients, pid_t root);
/* The same, but it also fails unless some library can be controlled. */
int clients_require(struct clients *clients, pid_t root);
/* The I/O modes that are on in this one process. */
unsigned int process_modes(pid_t pid);
void clients_free(struct clients *clients);
bool client_read(const struct client *client, const void *address, void *into, size_t size);
/* Printable, or NULL. */
const char *client_text(const struct client *client, const char *address, char into[LONGEST_TEXT]);
/* Sets a flag of the monitor, given by its offset. */
bool client_set(const struct client *client, size_t flag, bool value);

/* observe.c: from a start to a stop, signals that would end us are held, so that we can clean up.
 */
void observe_start(const struct clients *clients);
void observe_sample(struct clients *clients);
/* Returns false if such a signal has come. */
bool observe_sleep(double seconds);
/* Frees them. */
void observe_stop(struct clients *clients);
/* Starts, and samples at both ends of a second, so that the rows hold rates. */
void observe_for_a_second(struct clients *clients);

/* pause.c: returns how many processes it could not reach. */
size_t clients_pause(const struct clients *clients, bool pauses);

/* show.c: `status -p`. Returns the exit status. */
int show_process(pid_t pid, bool as_json);

#endif

/* SPDX-License-Identifier: MIT */
/* Observing and switching running processes. Whatever is read from one is untrusted. */
#ifndef BYSYSCALL_LIVE_H
#define BYSYSCALL_LIVE_H

#include <stdbool.h>
#include <sys/types.h>

#include "json_text.h"
#include "monitor.h"
#include "proc.h"
#include "units/units.h"

#define MOST_ROWS 48
#define LONGEST_TEXT 256

/* One kind of call. The counts are those between the last two samples. */
struct row {
	char name[32];
	unsigned int mode;
	double bypassed, passed;
	const char *reason, *const *reason_place; /* in the process */
	struct call_count last;
};

/* A process has one of these for each of our libraries, or else one without a library. */
struct client {
	pid_t pid;
	int error; /* if it may not be examined */
	int memory;
	char library[64];
	const struct monitor *address; /* NULL if the library is too old, or is still loading */
	bool is_of_other_release;
	struct monitor monitor;
	double cpu_time; /* for compare/ */
	size_t row_count;
	struct row rows[MOST_ROWS];
};

/* A process with its descendants, or some units, or with neither every process. */
struct subject {
	pid_t pid;
	struct units units;
};

static inline bool subject_is_all(const struct subject *subject)
{
	return !subject->pid && !subject->units.count;
}

struct clients {
	const struct subject *subject;
	size_t count, pid_count;
	struct client *all;
	pid_t *pids;
};

/* A change to a process's switches. */
struct switching {
	unsigned int added, removed; /* modes */
	bool pauses, resumes;
};

#define FOR_EACH_CLIENT(client, clients)                \
	for (struct client * (client) = (clients)->all; \
	     (client) < (clients)->all + (clients)->count; (client)++)

#define FOR_EACH_ROW(item, client)                                                                \
	for (struct row * (item) = (client)->rows; (item) < (client)->rows + (client)->row_count; \
	     (item)++)

/* subject.c. The ints here and below are -1 after a message. */
/* Gives its units the names that their processes bear. */
int subject_resolve(struct subject *subject);
void subject_set_pid(struct subject *subject, const char *word);
/* A word as typed: a process id, or units. */
void subject_parse(struct subject *subject, const char *word);
/* The caller frees them. NULL after a message. */
pid_t *subject_pids(const struct subject *subject, size_t *count);
/* For messages: "process 12", or "nginx.service". */
const char *subject_name(const struct subject *subject);

/* clients.c */
/* Finds them anew, if they have been found before. */
int clients_find(struct clients *clients);
/* The same, but it also fails unless some library can be controlled. */
int clients_require(struct clients *clients);
void clients_free(struct clients *clients);
/* Of this one process: those that are on, and those that can be, if it has the I/O library. */
bool process_modes(pid_t pid, unsigned int *on, unsigned int *ready);

bool client_read(const struct client *client, const void *address, void *into, size_t size);
/* Printable, or NULL. */
const char *client_text(const struct client *client, const char *address, char into[LONGEST_TEXT]);
/* Writes to a field of the monitor, given by its offset, and ends the fast paths. */
void client_write(const struct client *client, size_t field, const void *value, size_t size);
#define CLIENT_SET(client, field, ...)                                      \
	client_write(client, offsetof(struct monitor, field),               \
		     &(__typeof__((client)->monitor.field)){ __VA_ARGS__ }, \
		     sizeof((client)->monitor.field))
/* Without a trial whose lease has lapsed. */
union switches client_switches(const struct client *client);
unsigned int client_ready_modes(const struct client *client);
uint64_t lease_now(void);

/* observe.c */
/* From a start to a stop, signals that would end us are held, so that we can clean up. */
void observe_start(void);
/* Sleeps while they count their calls, under @trial if that is not NULL. False after a signal. */
bool observe_sleep(struct clients *clients, double seconds, const struct switching *trial);
void observe_sample(struct clients *clients);
/* So that the next reasons are about what happens from now on. */
void observe_forget_reasons(struct clients *clients);
/* Why calls that one of these modes could serve have gone to the kernel, or NULL. */
const char *client_reason(const struct client *client, unsigned int modes, char into[LONGEST_TEXT]);
/* Frees them. */
void observe_stop(struct clients *clients);
/* Starts, and samples at both ends of a second, so that the rows hold rates. */
void observe_for_a_second(struct clients *clients);

/* switch.c */
struct switched {
	size_t reached, missed; /* processes */
};

int switch_for_good(const struct subject *subject, struct switching change,
		    struct switched *result);

/* show.c: `status -p`. Returns the exit status. */
int show_process(pid_t pid, bool as_json);

#endif

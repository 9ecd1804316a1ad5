// SPDX-License-Identifier: MIT
/*
 * Finds our libraries in running processes. A descriptor of /proc/PID/mem stays with one address
 * space, so no exec and no reuse of the pid can turn a write upon another program.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "live.h"
#include "modes.h"

#define MOST_DATA 32768
#define MOST_GATE_BYTES 4096
#define MOST_LIBRARIES 4

bool client_read(const struct client *client, const void *address, void *into, size_t size)
{
	return pread(client->memory, into, size, (off_t)address) == (ssize_t)size;
}

const char *client_text(const struct client *client, const char *address, char into[LONGEST_TEXT])
{
	const ssize_t length = pread(client->memory, into, LONGEST_TEXT - 1, (off_t)address);

	if (length <= 0)
		return NULL;
	into[length] = '\0';
	return make_printable(into);
}

void client_write(const struct client *client, size_t field, const void *value, size_t size)
{
	static const char zeroes[MOST_GATE_BYTES];
	off_t gates;

	if (pwrite(client->memory, value, size, (off_t)((uintptr_t)client->address + field)) > 0 &&
	    client_read(client, client->monitor.gates, &gates, sizeof(gates)))
		(void)!pwrite(client->memory, zeroes, client->monitor.gates_size % MOST_GATE_BYTES,
			      gates);
}

uint64_t lease_now(void)
{
	struct timespec now;

	clock_gettime(LEASE_CLOCK, &now);
	return lease_milliseconds(now);
}

union switches client_switches(const struct client *client)
{
	union switches switches = client->monitor.switches;

	if (!lease_holds(client->monitor.trial_until, lease_now()))
		switches.trial.is_on = false;
	return switches;
}

unsigned int client_ready_modes(const struct client *client)
{
	unsigned int modes;

	return client_read(client, client->monitor.ready_modes, &modes, sizeof(modes))
		       ? modes & ALL_MODES
		       : 0;
}

static void find_monitor(struct client *client, uintptr_t start)
{
	static uint64_t words[MOST_DATA / sizeof(uint64_t)];
	const ssize_t size = pread(client->memory, words, sizeof(words), (off_t)start);

	for (ssize_t i = 0; (i + 2) * (ssize_t)sizeof(*words) <= size; i++) {
		const struct monitor *address = (const void *)(start + i * sizeof(*words));

		if (words[i] >> 8 != MONITOR_MAGIC >> 8 || words[i + 1] != (uintptr_t)address)
			continue;
		client->is_of_other_release = words[i] != MONITOR_MAGIC;
		if (!client->is_of_other_release &&
		    client_read(client, address, &client->monitor, sizeof(client->monitor))) {
			client->address = address;
			client->monitor.version[sizeof(client->monitor.version) - 1] = '\0';
			return;
		}
	}
}

static struct client *append(struct clients *clients, pid_t pid)
{
	clients->all = reallocarray(clients->all, ++clients->count, sizeof(*clients->all));
	if (!clients->all)
		exit(-fail("out of memory"));
	clients->all[clients->count - 1] = (struct client){ pid, .memory = -1 };
	return &clients->all[clients->count - 1];
}

static int error_unless_gone(pid_t pid, int error)
{
	return error != ESRCH && error != ENOENT && proc_live_thread(pid) ? error : 0;
}

static void add_library(struct clients *clients, pid_t pid, pid_t thread, const char *name,
			uintptr_t data)
{
	struct client *client = append(clients, pid);

	snprintf(client->library, sizeof(client->library), "%s", name);
	client->memory = open(proc_path(thread, "mem"), O_RDWR | O_CLOEXEC);
	if (client->memory < 0)
		client->error = error_unless_gone(pid, errno);
	else
		find_monitor(client, data);
}

/* Keeps the name of the mapping's file if that is ours, and otherwise what it had. */
static void note_name(const char *line, char name[64])
{
	const char *last = strrchr(line, '/');

	if (last &&
	    (!strncmp(last, "/libbysyscall.so", 16) || !strncmp(last, "/libbysyscall-io.so", 19) ||
	     !strncmp(last, "/bysyscall-runtime", 18)))
		snprintf(name, 64, "%.*s", (int)strcspn(last + 1, " \n"), last + 1);
}

/* The data is the first writable mapping from the file's on. That of --raw has no name. */
static void examine(struct clients *clients, pid_t pid)
{
	const size_t before = clients->count;
	char name[64] = "", *line = NULL;
	size_t room = 0;
	const pid_t thread = proc_live_thread(pid);
	FILE *maps = thread ? proc_open(thread, "maps") : NULL;
	const int error = maps || !thread ? 0 : error_unless_gone(pid, errno);

	while (maps && clients->count < before + MOST_LIBRARIES &&
	       getline(&line, &room, maps) > 0) {
		note_name(line, name);
		if (*name && !strncmp(line + strcspn(line, " "), " rw", 3)) {
			add_library(clients, pid, thread, name, strtoul(line, NULL, 16));
			*name = '\0';
		}
	}
	free(line);
	if (maps)
		fclose(maps);
	if (clients->count == before && thread && !subject_is_all(clients->subject))
		append(clients, pid)->error = error;
}

int clients_find(struct clients *clients)
{
	const pid_t root = clients->subject->pid;

	clients_free(clients);
	clients->pids = subject_pids(clients->subject, &clients->pid_count);
	if (!clients->pids)
		return -1;
	allow_many_descriptors();
	for (size_t i = 0; i < clients->pid_count; i++)
		examine(clients, clients->pids[i]);
	if (subject_is_all(clients->subject) || (clients->count ? !clients->all->error : !root))
		return 0;
	errno = clients->count ? clients->all->error : ESRCH;
	return fail("cannot examine %s: %m; that takes the right to trace it, so try sudo",
		    subject_name(clients->subject));
}

int clients_require(struct clients *clients)
{
	const char *name;
	bool is_loaded = false;

	if (clients_find(clients))
		return -1;
	FOR_EACH_CLIENT(client, clients) {
		if (client->address)
			return 0;
		is_loaded |= *client->library;
	}
	name = subject_name(clients->subject);
	if (is_loaded)
		return fail("%s has the library of an earlier release; restart it", name);
	if (clients->subject->pid)
		return fail("the library is not loaded in %s; start it with 'bysyscall run'", name);
	return fail("the library is not loaded in %s; run 'sudo bysyscall enable --now %s'", name,
		    name);
}

void clients_free(struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients)
		close(client->memory);
	free(clients->all);
	free(clients->pids);
	*clients = (struct clients){ .subject = clients->subject };
}

bool process_modes(pid_t pid, unsigned int *on, unsigned int *ready)
{
	struct clients clients = { .subject = &(struct subject){ .pid = pid } };
	bool has_any = false;

	examine(&clients, pid);
	*on = *ready = 0;
	FOR_EACH_CLIENT(client, &clients) {
		has_any |= !!client->monitor.ready_modes;
		*on |= client_ready_modes(client) & client->monitor.switches.lasting.modes;
		*ready |= client_ready_modes(client);
	}
	clients_free(&clients);
	return has_any;
}

// SPDX-License-Identifier: MIT
/*
 * Finds our libraries in running processes. A descriptor of /proc/PID/mem stays with one address
 * space, so no exec and no reuse of the pid can turn a write upon another program.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "command.h"
#include "live.h"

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

bool client_set(const struct client *client, size_t flag, bool value)
{
	static const char zeroes[MOST_GATE_BYTES];
	const ssize_t size = (ssize_t)(client->monitor.gates_size % MOST_GATE_BYTES);
	off_t gates;

	return pwrite(client->memory, &value, 1, (off_t)((uintptr_t)client->address + flag)) == 1 &&
	       client_read(client, client->monitor.gates, &gates, sizeof(gates)) &&
	       pwrite(client->memory, zeroes, size, gates) == size;
}

static void find_monitor(struct client *client, uintptr_t start)
{
	static uint64_t words[MOST_DATA / sizeof(uint64_t)];
	const ssize_t size = pread(client->memory, words, sizeof(words), (off_t)start);

	for (ssize_t i = 0; (i + 2) * (ssize_t)sizeof(*words) <= size; i++) {
		const struct monitor *address = (const void *)(start + i * sizeof(*words));

		if (words[i] == MONITOR_MAGIC && words[i + 1] == (uintptr_t)address &&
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

static void add_library(struct clients *clients, pid_t pid, const char *name, uintptr_t data)
{
	struct client *client = append(clients, pid);

	snprintf(client->library, sizeof(client->library), "%s", name);
	client->memory = open(proc_path(pid, "mem"), O_RDWR | O_CLOEXEC);
	if (client->memory < 0)
		client->error = errno;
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
	FILE *maps = proc_open(pid, "maps");
	const int error = maps ? 0 : errno;

	while (maps && clients->count < before + MOST_LIBRARIES &&
	       getline(&line, &room, maps) > 0) {
		note_name(line, name);
		if (*name && !strncmp(line + strcspn(line, " "), " rw", 3)) {
			add_library(clients, pid, name, strtoul(line, NULL, 16));
			*name = '\0';
		}
	}
	free(line);
	if (maps)
		fclose(maps);
	if (clients->count == before && clients->root != EVERY_PROCESS && error != ENOENT)
		append(clients, pid)->error = error;
}

unsigned int process_modes(pid_t pid)
{
	struct clients clients = { .root = pid };
	unsigned int all = 0, modes;

	examine(&clients, pid);
	FOR_EACH_CLIENT(client, &clients)
		if (client_read(client, client->monitor.modes, &modes, sizeof(modes)))
			all |= modes;
	clients_free(&clients);
	return all;
}

int clients_find(struct clients *clients, pid_t root)
{
	struct rlimit descriptors;
	size_t count = 0;
	pid_t *tree = proc_tree(root, &count);

	*clients = (struct clients){ .root = root };
	if (!getrlimit(RLIMIT_NOFILE, &descriptors)) {
		descriptors.rlim_cur = descriptors.rlim_max;
		setrlimit(RLIMIT_NOFILE, &descriptors);
	}
	for (size_t i = 0; i < count; i++)
		examine(clients, tree[i]);
	free(tree);
	if (!tree)
		return -1;
	if (root == EVERY_PROCESS || (clients->count && !clients->all->error))
		return 0;
	errno = clients->count ? clients->all->error : ESRCH;
	return fail("cannot examine process %d: %m; that takes the right to trace it, so try sudo",
		    root);
}

int clients_require(struct clients *clients, pid_t root)
{
	bool is_loaded = false;

	if (clients_find(clients, root))
		return -1;
	FOR_EACH_CLIENT(client, clients) {
		if (client->address)
			return 0;
		is_loaded |= *client->library;
	}
	if (is_loaded)
		return fail("process %d has the library of an earlier release; restart it", root);
	return fail("the library is not loaded in process %d; start it with 'bysyscall run'", root);
}

void clients_free(struct clients *clients)
{
	FOR_EACH_CLIENT(client, clients)
		close(client->memory);
	free(clients->all);
	*clients = (struct clients){ .root = clients->root };
}

// SPDX-License-Identifier: MIT
/* The processes that a command is about. */
#include <string.h>

#include "command.h"
#include "live.h"

void subject_set_pid(struct subject *subject, const char *word)
{
	if (subject->pid)
		usage_error("name one process id");
	subject->pid = parse_pid(word);
}

void subject_parse(struct subject *subject, const char *word)
{
	if (word[strspn(word, "0123456789 \t\r\n")])
		units_parse(&subject->units, word);
	else
		subject_set_pid(subject, word);
}

pid_t *subject_pids(const struct subject *subject, size_t *count)
{
	pid_t *pids = proc_tree(subject->pid, count);
	char unit[NAME_MAX + 1];
	size_t kept = 0;

	if (!pids || !subject->units.count)
		return pids;
	for (size_t i = 0; i < *count; i++)
		if (proc_system_unit(pids[i], unit, sizeof(unit)) &&
		    units_have(&subject->units, unit))
			pids[kept++] = pids[i];
	*count = kept;
	return pids;
}

static bool is_running(char *unit)
{
	size_t count = 0;

	free(subject_pids(&(struct subject){ .units = { 1, { unit } } }, &count));
	return count;
}

/* Only a name that no process bears needs systemd. */
int subject_resolve(struct subject *subject)
{
	struct units others = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < subject->units.count; i++) {
		if (is_running(subject->units.names[i]))
			subject->units.names[kept++] = subject->units.names[i];
		else
			others.names[others.count++] = subject->units.names[i];
	}
	subject->units.count = kept;
	if (units_resolve(&others))
		return -1;
	for (size_t i = 0; i < others.count; i++) {
		if (!is_running(others.names[i]))
			return fail("%s is not running; start it", others.names[i]);
		units_add(&subject->units, others.names[i]);
	}
	return 0;
}

const char *subject_name(const struct subject *subject)
{
	static char name[32];

	snprintf(name, sizeof(name), "process %d", subject->pid);
	return subject->pid ? name : *subject->units.names;
}

// SPDX-License-Identifier: MIT
/* What each mode would save. docs/performance.md compares these estimates with measurements. */
#include <stdlib.h>
#include <string.h>

#include "arch/arch.h"
#include "command.h"
#include "json_text.h"
#include "report.h"

#define WORTHWHILE 0.02

/* Nanoseconds that a bypassed call still takes, and that a process pays to begin with. */
#define IDENTITY_COST 3
#define RAW_IDENTITY_COST 7
#define CLOCK_COST 45
#define RANDOM_COST 70
#define LOOKUP_COST 70
#define ENROLMENT_COST 100e3
#define RAW_START_COST 6e6

/* Shares of a call's cost that go: a copy remains of a read, and a packet of a write. */
#define FILE_READ_SAVING 0.65
#define MERGED_WRITE_SAVING 0.7
#define FOLDED_BODY_SAVING 0.25
#define SEGMENTED_SAVING 0.7
#define READS_BEFORE_GAIN 8192

/* Batching alone saves the way into the kernel, and none of the work there. */
#define BATCHED_ENTRY_SAVING 0.5

struct estimate {
	double nanoseconds, calls;
};

static void add(struct estimate *estimate, const struct profile *profile,
		const struct totals *totals, double share, double remaining)
{
	estimate->nanoseconds +=
		true_cost(profile, totals) * share - (double)totals->count * remaining;
	estimate->calls += (double)totals->count;
}

static void add_batched(struct estimate *estimate, const struct profile *profile, enum kind kind)
{
	double calls = (double)profile->kinds[kind][true].count;

	estimate->nanoseconds += calls * profile->null_cost * BATCHED_ENTRY_SAVING;
	estimate->calls += calls;
}

static struct estimate by_preload(const struct profile *profile)
{
	struct estimate estimate = { -ENROLMENT_COST, 0 };

	add(&estimate, profile, &profile->kinds[KIND_IDENTITY][true], 1, IDENTITY_COST);
	add(&estimate, profile, &profile->kinds[KIND_THREAD_CLOCK][true], 1, CLOCK_COST);
	add(&estimate, profile, &profile->kinds[KIND_PROCESS_TIME][true], 1, CLOCK_COST);
	if (kernel_has_vdso_getrandom())
		add(&estimate, profile, &profile->kinds[KIND_RANDOM][true], 1, RANDOM_COST);
	return estimate;
}

static struct estimate by_paths(const struct profile *profile)
{
	struct estimate estimate = { -ENROLMENT_COST, 0 };

	for (enum kind kind = KIND_LOOKUP; kind <= KIND_ZONE; kind++)
		add(&estimate, profile, &profile->kinds[kind][true], 1, LOOKUP_COST);
	/* libc makes these for itself. */
	add(&estimate, profile, &profile->kinds[KIND_ZONE][false], 1, LOOKUP_COST);
	return estimate;
}

static struct estimate by_raw(const struct profile *profile)
{
	struct estimate estimate = { -RAW_START_COST, 0 };

	for (int in_libc = 0; ARCH_HAS_RAW && in_libc < 2; in_libc++) {
		add(&estimate, profile, &profile->kinds[KIND_IDENTITY][in_libc], 1,
		    RAW_IDENTITY_COST);
		add(&estimate, profile, &profile->kinds[KIND_THREAD_CLOCK][in_libc], 1, CLOCK_COST);
	}
	/* Where the preload reaches as much, it is the simpler. */
	if (estimate.nanoseconds <
	    by_preload(profile).nanoseconds + WORTHWHILE * profile->cpu_nanoseconds)
		estimate.nanoseconds = 0;
	return estimate;
}

static struct estimate by_read(const struct profile *profile)
{
	const struct totals *reads = &profile->kinds[KIND_FILE_READ][true];
	struct estimate estimate = { 0, 0 };

	if (reads->count > READS_BEFORE_GAIN)
		add(&estimate, profile, reads,
		    FILE_READ_SAVING * (1 - READS_BEFORE_GAIN / (double)reads->count), 0);
	return estimate;
}

/* A header that waits for its body costs little, unless a cork was holding it already. */
static struct estimate by_coalesce(const struct profile *profile)
{
	const struct totals *writes = &profile->kinds[KIND_STREAM_WRITE][true],
			    *corks = &profile->kinds[KIND_CORK][true];
	double bodies = (double)profile->kinds[KIND_BODY][true].count;
	struct estimate estimate = { 0, 0 };

	if (corks->count) {
		estimate.nanoseconds = (double)corks->count * profile->null_cost * 2;
		estimate.calls = (double)corks->count;
	} else if (writes->count && bodies) {
		add(&estimate, profile, writes,
		    MERGED_WRITE_SAVING *
			    (bodies < (double)writes->count ? bodies / (double)writes->count : 1),
		    0);
	}
	return estimate;
}

static struct estimate by_batch(const struct profile *profile)
{
	struct estimate estimate = by_coalesce(profile);

	if (!profile->kinds[KIND_STREAM_WRITE][true].count)
		return (struct estimate){ 0, 0 };
	estimate.calls = (double)profile->kinds[KIND_CORK][true].count;
	add_batched(&estimate, profile, KIND_STREAM_READ);
	add_batched(&estimate, profile, KIND_STREAM_WRITE);
	add(&estimate, profile, &profile->kinds[KIND_BODY][true], FOLDED_BODY_SAVING, 0);
	return estimate;
}

static struct estimate by_udp(const struct profile *profile)
{
	struct estimate estimate = { 0, 0 };

	/* Only replies are queued. */
	if (profile->kinds[KIND_DATAGRAM_READ][true].count) {
		add_batched(&estimate, profile, KIND_DATAGRAM_WRITE);
		add(&estimate, profile, &profile->kinds[KIND_DATAGRAM_REPEAT][true],
		    SEGMENTED_SAVING, 0);
	}
	return estimate;
}

static const struct remedy {
	const char *mode, *options, *removes, *caveat;
	struct estimate (*estimate)(const struct profile *profile);
} remedies[] = {
	{ "preload", "", "identity, CPU-time and getrandom calls", "needs 'sudo bysyscall'",
	  by_preload },
	{ "raw", "--raw ", "identity calls and thread clocks, outside a preload's reach too",
	  "needs 'sudo bysyscall'", by_raw },
	{ "read", "--io read ", "preads of cached files", "needs 'sudo bysyscall'", by_read },
	{ "paths", "--io paths ", "repeated lookups of paths and of the time zone",
	  "needs 'sudo bysyscall --calls +paths'", by_paths },
	{ "coalesce", "--io coalesce ", "headers sent apart from their bodies, and corks",
	  "loses nothing", by_coalesce },
	{ "batch", "--io coalesce,batch ", "socket reads and writes",
	  "a kill loses one turn's writes", by_batch },
	{ "udp", "--io udp ", "datagram writes", "a kill loses one turn's datagrams", by_udp },
};

/* For bash. Single quotes cannot carry a control character, or a byte that is not text. */
static void quote(FILE *out, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
	json_object *shown = json_text(word);
	bool is_text = !strcmp(json_object_get_string(shown), word);

	json_object_put(shown);
	if (*word && !word[strspn(word, plain)]) {
		fputs(word, out);
		return;
	}
	fputs(is_text ? "'" : "$'", out);
	for (; *word; word++) {
		if (is_text && *word == '\'')
			fputs("'\\''", out);
		else
			fprintf(out,
				is_text || *word == ' ' || strchr(plain, *word) ? "%c" : "\\x%02x",
				(unsigned char)*word);
	}
	fputc('\'', out);
}

static json_object *command_line(const struct remedy *remedy, char **command)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	json_object *line;

	fprintf(out, "bysyscall run %s--", remedy->options);
	for (; *command; command++) {
		fputc(' ', out);
		quote(out, *command);
	}
	fclose(out);
	line = json_object_new_string(text);
	free(text);
	return line;
}

static int best_first(const void *a, const void *b)
{
	double first = json_number(*(json_object *const *)a, "cpu_share");
	double second = json_number(*(json_object *const *)b, "cpu_share");

	return (first < second) - (first > second);
}

json_object *advice_for(const struct profile *profile, char **command)
{
	json_object *list = json_object_new_array();

	for (const struct remedy *remedy = remedies; remedy < remedies + ARRAY_SIZE(remedies);
	     remedy++) {
		struct estimate estimate = remedy->estimate(profile);
		double share = estimate.nanoseconds / profile->cpu_nanoseconds;
		json_object *item = share >= WORTHWHILE ? json_append_object(list) : NULL;

		if (!item)
			continue;
		json_add(item, "mode", json_text(remedy->mode));
		json_add(item, "removes", json_text(remedy->removes));
		json_add(item, "calls", json_object_new_int64((int64_t)estimate.calls));
		json_add(item, "cpu_share", json_object_new_double(share));
		json_add(item, "caveat", json_text(remedy->caveat));
		json_add(item, "command", command_line(remedy, command));
	}
	json_object_array_sort(list, best_first);
	return list;
}

// SPDX-License-Identifier: MIT
/* What each mode would save. bench/advice.py compares these estimates with measurements. */
#include "estimates.h"
#include "kernel_features.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include "command.h"

/* Nanoseconds that a bypassed call still takes, and that a process pays to begin with. */
#define IDENTITY_COST 3
#define RAW_IDENTITY_COST 7
#define CLOCK_COST 45
#define RANDOM_COST 70
#define LOOKUP_COST 70
#define ENROLMENT_COST 100e3
#define RAW_START_COST 6e6

/* What a syscall costs the code that follows it, in null syscalls. */
#define AFTERMATH 0.4

/* Shares of a call's cost that go: a copy remains of a read, and a packet of a write. */
#define FILE_READ_SAVING 0.75
#define MERGED_WRITE_SAVING 0.45
#define FOLDED_BODY_SAVING 0.35
#define SEGMENTED_SAVING 0.7
/* A wake-up remains of a local transfer, unless its peer is busy. */
#define LOCAL_SAVING 0.7

/*
 * Writes that leave together find the kernel's code in the caches, and their peer already awake.
 * Reads gain nothing, since the library peeks and later discards, unless there was nothing to read.
 */
#define BATCHED_WRITE_SAVING 0.19
#define EMPTY_READ_SAVING 0.9
#define CALLS_OF_A_SUBMISSION 3

/* Datagrams for different peers save part of the way into the kernel, and none of the work there.
 */
#define BATCHED_ENTRY_SAVING 0.5

static void add(struct cost *saving, struct cost calls, double share, double remaining)
{
	saving->nanoseconds += calls.nanoseconds * share - calls.calls * remaining;
	saving->calls += calls.calls;
}

/* The code after a syscall runs slower for a while, having lost cache lines and predictions. */
static double aftermath(const struct profile *profile)
{
	return MIN(profile->null_cost * AFTERMATH, profile->between_calls / 2);
}

struct cost estimate_preload(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { -ENROLMENT_COST, 0 };

	add(&saving, kinds[KIND_IDENTITY], 1, IDENTITY_COST - aftermath(profile));
	add(&saving, kinds[KIND_THREAD_CLOCK], 1, CLOCK_COST - aftermath(profile));
	add(&saving, kinds[KIND_PROCESS_TIME], 1, CLOCK_COST - aftermath(profile));
	if (kernel_has(FEATURE_VDSO_GETRANDOM))
		add(&saving, kinds[KIND_RANDOM], 1, RANDOM_COST - aftermath(profile));
	return saving;
}

struct cost estimate_raw(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { -RAW_START_COST, 0 };

	add(&saving, kinds[KIND_IDENTITY], 1, RAW_IDENTITY_COST - aftermath(profile));
	add(&saving, kinds[KIND_THREAD_CLOCK], 1, CLOCK_COST - aftermath(profile));
	return saving;
}

struct cost estimate_read(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { -ENROLMENT_COST, 0 };

	add(&saving, kinds[KIND_FILE_READ], FILE_READ_SAVING, -aftermath(profile));
	return saving;
}

struct cost estimate_paths(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { -ENROLMENT_COST, 0 };

	/* An answer touches many cache lines too. */
	for (enum kind kind = KIND_LOOKUP; kind <= KIND_ZONE; kind++)
		add(&saving, kinds[kind], 1, LOOKUP_COST - aftermath(profile) / 2);
	return saving;
}

/* A header that waits for its body costs little, unless a cork was holding it already. */
struct cost estimate_coalesce(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	const struct cost writes = kinds[KIND_STREAM_WRITE];
	double corks = kinds[KIND_CORK].calls, bodies = kinds[KIND_BODY].calls;
	struct cost saving = { corks * profile->null_cost * 2, corks };

	if (!corks && writes.calls && bodies)
		add(&saving, writes, MERGED_WRITE_SAVING * MIN(bodies / writes.calls, 1), 0);
	return saving;
}

/* A connection that begins or ends flushes the queue, in the middle of a turn. */
static double early_flushes(const struct profile *profile)
{
	return (double)(profile->calls[SYS_connect].count + profile->calls[SYS_accept].count +
			profile->calls[SYS_accept4].count);
}

struct cost estimate_batch(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	const struct cost merged = estimate_coalesce(profile, kinds);
	double writes = kinds[KIND_STREAM_WRITE].calls;
	double batched = writes ? 1 - CALLS_OF_A_SUBMISSION * early_flushes(profile) / writes : 0;
	struct cost saving = { -merged.nanoseconds * BATCHED_WRITE_SAVING, 0 };

	if (batched <= 0)
		return (struct cost){ 0, 0 };
	add(&saving, kinds[KIND_STREAM_READ], 0, 0);
	add(&saving, kinds[KIND_EMPTY_READ], EMPTY_READ_SAVING, 0);
	add(&saving, kinds[KIND_STREAM_WRITE], BATCHED_WRITE_SAVING, 0);
	/* It is the uncorking that sends the packet. */
	add(&saving, kinds[KIND_CORK], BATCHED_WRITE_SAVING, 0);
	add(&saving, kinds[KIND_BODY], BATCHED_WRITE_SAVING + FOLDED_BODY_SAVING, 0);
	saving.nanoseconds = saving.nanoseconds * batched + merged.nanoseconds;
	return saving;
}

struct cost estimate_udp(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { 0, 0 };

	/* Only replies are queued. */
	if (kinds[KIND_DATAGRAM_READ].calls) {
		add(&saving, kinds[KIND_DATAGRAM_WRITE], 0,
		    -profile->null_cost * BATCHED_ENTRY_SAVING);
		add(&saving, kinds[KIND_DATAGRAM_REPEAT], SEGMENTED_SAVING, 0);
	}
	return saving;
}

struct cost estimate_local(const struct profile *profile, const struct cost kinds[KIND_COUNT])
{
	struct cost saving = { 0, 0 };

	add(&saving, kinds[KIND_LOCAL], LOCAL_SAVING, -aftermath(profile));
	return saving;
}

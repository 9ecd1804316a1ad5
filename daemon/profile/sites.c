// SPDX-License-Identifier: MIT
/* Call sites: where each is, and who calls it most. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "report.h"

static void *tree;
static size_t count;

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct site_key));
}

struct site *sites_find(const struct site_key *key)
{
	struct site **found = tfind(key, &tree, compare_keys), *site;

	if (found)
		return *found;
	site = allocate(1, sizeof(*site));
	site->key = *key;
	count += !!tsearch(site, &tree, compare_keys);
	return site;
}

/* A newcomer takes over the lightest place with its weight, so a heavy caller cannot be kept out.
 */
static void add_caller(struct site *site, const struct caller *caller)
{
	struct caller *chosen = site->callers;

	for (struct caller *kept = site->callers; kept < site->callers + CALLERS_KEPT; kept++) {
		if (!memcmp(&kept->place, &caller->place, sizeof(kept->place))) {
			chosen = kept;
			break;
		}
		if (kept->weight < chosen->weight)
			chosen = kept;
	}
	chosen->place = caller->place;
	chosen->weight += caller->weight;
}

void sites_add_sample(const struct sample *sample)
{
	struct site *site = sites_find(&sample->key);
	int index = return_address_index(&sample->site);

	/* The lookup fails while another thread changes the mappings. */
	if (sample->site.file || !site->place.file)
		site->place = sample->site;
	/* The vDSO is no file, and has no unwind table that we can read. Look for who called it. */
	for (int i = 0; !sample->site.file && sample->site.offset && i < STACK_WORDS; i++)
		if (is_shared_libc(&sample->stack[i]))
			site->is_below_libc = true;
	if (index >= 0 && sample->stack[index].file)
		add_caller(site, &(struct caller){ sample->stack[index], sample->weight });
}

static void append(const void *node, VISIT when, void *context)
{
	struct profile *profile = context;
	const struct site *site = *(struct site *const *)node;

	if ((when == postorder || when == leaf) && site->totals.count &&
	    site->key.target == profile->target)
		profile->sites[profile->site_count++] = *site;
}

static int compare_places(const void *first, const void *second)
{
	const struct site *a = first, *b = second;

	return memcmp(&a->place, &b->place, sizeof(a->place))
		       ?: (int)a->key.number - (int)b->key.number;
}

static int dearest_first(const void *a, const void *b, void *profile)
{
	double first = true_cost(profile, &((const struct site *)a)->totals);
	double second = true_cost(profile, &((const struct site *)b)->totals);

	return (first < second) - (first > second);
}

static int heaviest_first(const void *a, const void *b)
{
	__u64 first = ((const struct caller *)a)->weight,
	      second = ((const struct caller *)b)->weight;

	return (first < second) - (first > second);
}

static void add_totals(struct totals *sum, const struct totals *more)
{
	sum->count += more->count;
	sum->nanoseconds += more->nanoseconds;
	sum->close += more->close;
}

/* A preload sees a call only on its way into a shared libc from outside. */
bool site_is_preloadable(const struct site *site)
{
	const struct caller *heaviest = site->callers;

	for (int i = 1; i < CALLERS_KEPT; i++)
		if (site->callers[i].weight > heaviest->weight)
			heaviest = &site->callers[i];
	if (!site->place.file)
		return site->is_below_libc;
	return is_shared_libc(&site->place) &&
	       ((site->key.kind != KIND_IDENTITY && site->key.kind != KIND_LOOKUP) ||
		heaviest->place.file != site->place.file);
}

void sites_collect(struct profile *profile)
{
	profile->sites = allocate(count + 1, sizeof(*profile->sites));
	profile->site_count = 0;
	twalk_r(tree, append, profile);
}

void sites_merge(struct profile *profile)
{
	struct site *sites = profile->sites;
	size_t kept = 0;

	qsort(sites, profile->site_count, sizeof(*sites), compare_places);
	for (size_t i = 0; i < profile->site_count; i++) {
		if (!kept || compare_places(&sites[kept - 1], &sites[i])) {
			sites[kept++] = sites[i];
			continue;
		}
		add_totals(&sites[kept - 1].totals, &sites[i].totals);
		for (int j = 0; j < CALLERS_KEPT && sites[i].callers[j].weight; j++)
			add_caller(&sites[kept - 1], &sites[i].callers[j]);
	}
	profile->site_count = kept;
	qsort_r(sites, kept, sizeof(*sites), dearest_first, profile);
	for (size_t i = 0; i < kept; i++)
		qsort(sites[i].callers, CALLERS_KEPT, sizeof(struct caller), heaviest_first);
}

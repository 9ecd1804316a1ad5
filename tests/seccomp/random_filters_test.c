// SPDX-License-Identifier: MIT
/* A client adds generated filters. It must give their answers, and bypass what no rule mentions. */
#include "../support/clients.h"
#include "../support/random_filters.h"

#define MOST_THREADS 3

/* A process whose threads have some filters in common, and may each have one more. */
static struct client {
	struct recipe common[MOST_FILTERS], own[MOST_THREADS];
	unsigned int filters, threads;
	enum purpose purpose;
	bool has_id_arguments, asks_first;
	unsigned int touched, started, running, confined, ready, done, bypassed, missed;
} * client;

static void install_recipe(struct recipe recipe, unsigned int flags)
{
	struct filter filter;

	__atomic_or_fetch(&client->touched, generate(&filter, recipe, client->purpose),
			  __ATOMIC_SEQ_CST);
	CHECK_EQ(install_inline(&filter, flags), 0);
}

static void wait_for_all(unsigned int *count)
{
	__atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(count, __ATOMIC_SEQ_CST) < client->threads)
		sys(SYS_sched_yield);
}

/* Returns whether the library's call is proven to have made no syscall. */
static bool compare_by_number(int number)
{
	const bool has_arguments = number == SYS_getresuid || number == SYS_getresgid;
	uid_t ids[3], truth[3];
	uid_t *a = has_arguments ? ids : NULL, *b = a ? a + 1 : NULL, *c = a ? a + 2 : NULL;
	long expected, got, result;
	struct spy_cell *cell;
	bool is_bypassed;

	memset(ids, -1, sizeof(ids));
	expected = sys(number, a, b, c);
	memcpy(truth, ids, sizeof(ids));
	memset(ids, -1, sizeof(ids));
	cell = spy_begin();
	result = syscall(number, a, b, c, 0L, 0L, 0L);
	got = result == -1 ? -errno : result;
	is_bypassed = spy_proves_bypass(cell);
	CHECK_EQ(got, expected);
	CHECK_EQ(memcmp(ids, truth, sizeof(ids)), 0);
	return is_bypassed;
}

#define COMPARE_BY_NAME(name, group, kind) CHECK_EQ((int)name(), (int)sys(SYS_##name));

/* The three ids are stored once, so hiding one of them hides the set. */
static unsigned int needs_for(const struct call_pattern *row)
{
	return row->needed_by | NEED_ENROL |
	       (row->number == SYS_getresuid ? NEED_getuid | NEED_geteuid : 0) |
	       (row->number == SYS_getresgid ? NEED_getgid | NEED_getegid : 0);
}

static void count_whether_bypassed(const struct call_pattern *row)
{
	const bool is_bypassed = SOON(compare_by_number(row->number), 1);

	__atomic_add_fetch(is_bypassed ? &client->bypassed : &client->missed, 1, __ATOMIC_RELAXED);
}

static void be_a_thread(void)
{
	const unsigned int index = __atomic_fetch_add(&client->started, 1, __ATOMIC_RELAXED);

	if (client->asks_first)
		expect_true_ids();
	/* Only now, since libc makes a thread with calls that may be refused. */
	wait_for_all(&client->running);
	for (unsigned int i = 0; !index && i < client->filters; i++)
		install_recipe(client->common[i], SECCOMP_FILTER_FLAG_TSYNC);
	wait_for_all(&client->confined);
	if (client->own[index].rows)
		install_recipe(client->own[index], 0);
	wait_for_all(&client->ready);
	for (const struct call_pattern *row = rows; row < rows + ID_ROWS; row++) {
		compare_by_number(row->number);
		if (!(client->touched & needs_for(row)) && !client->missed)
			count_whether_bypassed(row);
	}
	/* libc leaves whatever it likes in the registers of the arguments. */
	if (!client->has_id_arguments) {
		FOR_EACH_ID_CALL(COMPARE_BY_NAME)
	}
	wait_for_all(&client->done);
	sys(SYS_exit, 0); /* past libc, for the same reason */
}

static void map_client(void)
{
	client = mmap(NULL, sizeof(*client), PROT_READ | PROT_WRITE, MAP_SHARED, (int)variant, 0);
	CHECK(client != MAP_FAILED);
}

static void be_a_client(void)
{
	map_client();
	for (unsigned int i = 1; i < client->threads; i++)
		start_thread(be_a_thread);
	be_a_thread();
}

static struct recipe invent_recipe(void)
{
	return (struct recipe){ rand_r(&seed), CORE_ROWS, pick(&seed, ALL_ARGUMENTS + 1),
				client->has_id_arguments };
}

static void invent_client(int round)
{
	*client = (struct client){ .purpose = round % 2 ? HARSH : SURVIVABLE,
				   .has_id_arguments = round % 3,
				   .asks_first = pick(&seed, 2) };
	client->filters = pick(&seed, MOST_FILTERS);
	client->threads = 1 + pick(&seed, MOST_THREADS);
	for (unsigned int i = 0; i < client->filters; i++)
		client->common[i] = invent_recipe();
	for (unsigned int i = 0; i < client->threads; i++)
		if (pick(&seed, client->filters ? 2 : 4))
			client->own[i] = invent_recipe();
}

/* clients.h says why a client may go unserved once. Returns how many calls were bypassed. */
static unsigned int run_until_served(enum setting setting)
{
	const struct client fresh = *client;

	for (int tries = 0; !tries || client->missed; tries++) {
		CHECK_THAT(tries, <, MOST_TRIES);
		*client = fresh;
		run_client(setting, be_a_client);
		CHECK_EQ(client->done, client->threads);
	}
	return client->bypassed;
}

TEST(a_client_survives_any_filter_and_gives_its_answers)
{
	const int rounds = getenv("IN_GUEST") ? 100 : 400;
	unsigned int bypassed = 0;

	seed = test_seed();
	variant = memfd_create("client", 0);
	CHECK_OK(ftruncate((int)variant, sizeof(*client)));
	map_client();
	start_broker();
	for (int round = 0; round < rounds; round++) {
		invent_client(round);
		bypassed += run_until_served(pick(&seed, SETTINGS));
	}
	CHECK_THAT(bypassed, >, rounds);
}

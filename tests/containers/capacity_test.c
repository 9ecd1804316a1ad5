// SPDX-License-Identifier: MIT
/* How many containers and threads are served, and that nobody can take all the room. */
#include <glob.h>
#include <time.h>

#include "../support/containers.h"

#define MANY_CONTAINERS 500
#define MANY_THREADS 4000
#define MANY_WAITERS 1500
/* The host's, and the spares of an idle daemon. */
#define IDLE_TABLES 9
#define FIRST_TABLE TABLES_DIR "/table1-v" LAYOUT_VERSION

/* Its exit status says how often the broker was late. */
static void be_served_beside_the_others(void)
{
	be_served_for_a_while();
	CHECK(becomes_served());
	event_post(&ready);
	event_wait(&go_on);
	_exit((int)times_late);
}

/* Each proves that it is served while all the others are alive. Returns how many had to wait. */
static int run_at_once(int count, task_body *meanwhile)
{
	static pid_t containers[MANY_CONTAINERS];
	int late = 0, status;

	for (int i = 0; i < count; i++)
		containers[i] = start_container(be_served_beside_the_others);
	for (int i = 0; i < count; i++) {
		event_post(&go);
		event_wait(&ready);
	}
	meanwhile();
	for (int i = 0; i < count; i++)
		event_post(&go_on);
	for (int i = 0; i < count; i++) {
		CHECK_OK(waitpid(containers[i], &status, 0));
		CHECK(WIFEXITED(status));
		late += !!WEXITSTATUS(status);
	}
	return late;
}

static void expect_status_to_count_them(void)
{
	CHECK_EQ(system("bysyscall status | grep -q '^containers: 500 served'"), 0);
}

TEST(five_hundred_containers_are_served_at_once_after_a_plain_start)
{
	if (getenv("IN_GUEST"))
		skip("a guest has neither the memory nor the time for 500 containers");
	prepare();
	CHECK_THAT(run_at_once(MANY_CONTAINERS, expect_status_to_count_them), <, 5);
}

static size_t count_tables(void)
{
	glob_t found;
	size_t count;

	CHECK_EQ(glob(TABLES_DIR "/table[0-9]*", 0, NULL, &found), 0);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void expect_a_table_each(void)
{
	CHECK_THAT(count_tables(), >, 3 * IDLE_TABLES);
}

TEST(surplus_tables_are_given_back, .start = STOPPED)
{
	time_t start;

	daemon_command("--hooks $HOOKS");
	CHECK_EQ(count_tables(), IDLE_TABLES);
	prepare();
	run_at_once(3 * IDLE_TABLES, expect_a_table_each);
	for (start = time(NULL); count_tables() > IDLE_TABLES; usleep(10000))
		CHECK_THAT(time(NULL) - start, <, 120);
	expect_a_free_table();
}

static void change_user_after_a_turn(void)
{
	be_served_for_a_while();
	become_user(NOBODY);
	expect_served();
}

/* The hooks would write to the new table, while the container went on reading the old one. */
TEST(a_table_that_has_lost_its_pin_is_not_replaced, .start = STOPPED)
{
	pid_t first;

	daemon_command("--hooks $HOOKS");
	prepare();
	first = start_container(change_user_after_a_turn);
	CHECK(map_table(open_pin(FIRST_TABLE))->header.tenant.inode);
	CHECK_OK(unlink(FIRST_TABLE));
	/* So that it takes none of the others' turns. */
	CHECK_OK(kill(first, SIGSTOP));
	CHECK_OK(waitid(P_PID, first, &(siginfo_t){ 0 }, WSTOPPED));
	run_at_once(3 * IDLE_TABLES, expect_a_table_each);
	CHECK_OK(kill(first, SIGCONT));
	end_container(first);
	daemon_command("stop");
}

/* Each has a user namespace of its own. */
static pid_t start_users_container(uid_t user, task_body *body)
{
	const pid_t outer = fork();

	CHECK_OK(outer);
	if (outer)
		return outer;
	become_user(user);
	if (sys(SYS_unshare, CLONE_NEWUSER | CLONE_NEWPID))
		_exit(EXIT_SKIPPED);
	finish(start_client(ON_THE_HOST, body));
	_exit(EXIT_SUCCESS);
}

static void hold_a_table(void)
{
	CHECK(becomes_served());
	take_turns();
}

static void do_nothing(void)
{
}

TEST(an_ordinary_user_cannot_take_all_tables, .start = "--containers 4")
{
	static const uid_t owners[] = { 1000, 1000, 1001 };
	pid_t holders[ARRAY_SIZE(owners) + 1];
	int status;

	CHECK_OK(waitpid(start_users_container(owners[0], do_nothing), &status, 0));
	if (status == W_EXITCODE(EXIT_SKIPPED, 0))
		skip("ordinary users may not make user namespaces here");
	prepare();
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		holders[i] = start_users_container(owners[i], hold_a_table);
		event_wait(&ready);
		if (i)
			finish(start_users_container(owners[i], find_no_room));
	}
	holders[ARRAY_SIZE(owners)] = start_container(hold_a_table);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
		event_post(&go);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
		finish(holders[i]);
}

static struct event has_asked, may_ask_again;
static unsigned int threads = 1;

static void ask_twice_and_stay(void)
{
	if (++threads <= TENANT_SLOTS)
		CHECK(becomes_served());
	else
		be_left_to_the_kernel();
	expect_true_ids();
	event_post(&has_asked);
	event_wait(&may_ask_again);
	CHECK(becomes_served());
	event_post(&has_asked);
	pause();
}

static void start_threads(unsigned int count)
{
	event_init(&has_asked);
	event_init(&may_ask_again);
	expect_served();
	for (unsigned int i = 0; i < count; i++) {
		start_thread(ask_twice_and_stay);
		event_wait(&has_asked);
	}
}

static void have_many_threads_served(void)
{
	start_threads(MANY_THREADS);
	for (int i = 0; i < MANY_THREADS; i++) {
		event_post(&may_ask_again);
		event_wait(&has_asked);
	}
}

TEST(a_container_has_four_thousand_threads_served_at_once)
{
	prepare();
	run_client(IN_A_CONTAINER, have_many_threads_served);
}

static void take_every_slot(void)
{
	start_threads(TENANT_SLOTS + 20);
	take_turns();
}

TEST(one_container_cannot_use_up_anothers_slots_or_the_hosts, .start = "--slots 4")
{
	pid_t greedy;

	prepare();
	greedy = start_container(take_every_slot);
	run_client(IN_A_CONTAINER, expect_served);
	run_client(ON_THE_HOST, expect_served);
	end_container(greedy);
}

static pthread_barrier_t all_have_waited;

static void wait_for_a_child(void)
{
	CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
	pthread_barrier_wait(&all_have_waited);
	pthread_barrier_wait(&all_have_waited);
}

static void run_many_waiters(void)
{
	static pthread_t threads[MANY_WAITERS];
	const volatile __u32 *waiters =
		&map_table(fetch_table())->processes.activities[getpid()].child_waiters;

	pthread_barrier_init(&all_have_waited, NULL, MANY_WAITERS + 1);
	for (int i = 0; i < MANY_WAITERS; i++)
		threads[i] = start_thread(wait_for_a_child);
	pthread_barrier_wait(&all_have_waited);
	CHECK(*waiters);
	pthread_barrier_wait(&all_have_waited);
	for (int i = 0; i < MANY_WAITERS; i++)
		finish_thread(threads[i]);
	/* A join may return before the thread's last hook has run. */
	for (const time_t start = time(NULL); *waiters && time(NULL) - start < 10;)
		usleep(1000);
	CHECK_EQ(*waiters, 0);
}

/* In a container, where no stranger shares the count. While it is raised, times() is not served. */
TEST(many_threads_that_have_waited_for_a_child_leave_no_count_behind)
{
	start_broker();
	run_client(IN_A_CONTAINER, run_many_waiters);
}

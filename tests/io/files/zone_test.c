// SPDX-License-Identifier: MIT
/* The local time needs no stat of /etc/localtime, and still follows that file and TZ. */
#include <dlfcn.h>
#include <locale.h>
#include <time.h>
#include <wchar.h>

#include "io/wrapped.h"
#include "paths.h"

#define ZONES "/usr/share/zoneinfo/"
#define HOUR 3600

/* 01:46:40 UTC on 9 September 2001. */
static const time_t moment = 1000000000;

static void set_zone(const char *path)
{
	if (sys(SYS_faccessat, AT_FDCWD, path, R_OK))
		skip("tzdata is not installed");
	CHECK(!symlink(path, "/etc/new") && !rename("/etc/new", "/etc/localtime"));
}

static void prepare(void)
{
	unsetenv("TZ");
	mount_tree();
	CHECK_OK(mount("etc", "/etc", "tmpfs", 0, NULL));
	set_zone(ZONES "Asia/Tokyo");
}

static bool offset_is(int hours)
{
	return localtime(&moment)->tm_gmtoff == (long)hours * HOUR;
}

static bool makes(time_t (*make)(struct tm *))
{
	struct tm fields = { 40, 46, 10, 9, 8, 101, .tm_isdst = -1 };

	return make(&fields) == moment && !strcmp(fields.tm_zone, "JST") && fields.tm_yday == 251;
}

static bool formats(size_t (*format)(char *, size_t, const char *, const struct tm *, locale_t))
{
	static locale_t locale;
	const struct tm fields = { 40, 46, 10, 9, 8, 101, .tm_isdst = 0 };
	char text[32];

	locale = locale ?: newlocale(LC_ALL_MASK, "C", NULL);
	return format(text, sizeof(text), "%%s %s %Z", &fields, locale) &&
	       !strcmp(text, "%s 1000000000 JST");
}

#define ROW(name, condition)                               \
	TEST(name##_is_served, ABSOLUTE)                   \
	{                                                  \
		void *symbol = dlsym(RTLD_DEFAULT, #name); \
                                                           \
		prepare();                                 \
		EXPECT_SERVED(symbol && (condition));      \
	}

ROW(localtime, offset_is(9) && localtime(&moment) == gmtime(&moment))
ROW(ctime, !strcmp(ctime(&moment), "Sun Sep  9 10:46:40 2001\n"))
ROW(mktime, makes(symbol))
ROW(timelocal, makes(symbol))
ROW(tzset, (tzset(), timezone == -9L * HOUR))
ROW(strftime, formats(symbol))
ROW(strftime_l, formats(symbol))
ROW(__strftime_l, formats(symbol))

#define HAS_TEST(name) _Static_assert(sizeof(&name##_is_served), #name);
FOR_EACH_ZONE_LOOKUP(HAS_TEST)

static void overwrite_zone(void)
{
	CHECK_EQ(system("cat " ZONES "Asia/Dubai >/etc/zone"), 0);
}

TEST(a_change_of_the_file_is_followed, ABSOLUTE)
{
	prepare();
	EXPECT_SERVED(offset_is(9));
	set_zone(ZONES "America/New_York");
	EXPECT_SERVED(offset_is(-4));
	CHECK_OK(unlink("/etc/localtime"));
	EXPECT_SERVED(offset_is(0));
	CHECK_EQ(system("cp -pL " ZONES "Asia/Tokyo /etc/zone"), 0);
	set_zone("/etc/zone");
	EXPECT_SERVED(offset_is(9));
	finish(start_fork(overwrite_zone));
	EXPECT_SERVED(offset_is(4));
}

static void load_inside_libc(const char *name)
{
	long (*function)(void *, ...) = dlsym(RTLD_DEFAULT, name);
	struct tm fields = { .tm_mday = 1 };
	wchar_t text[32];

	if (strstr(name, "getdate"))
		function("12", &fields);
	else
		function(text, ARRAY_SIZE(text), L"%s", &fields, newlocale(LC_ALL_MASK, "C", NULL));
}

#define NAME(name) #name,

TEST(a_change_of_the_variable_is_followed_and_the_environment_is_untouched, ABSOLUTE)
{
	static const char *const users[] = { FOR_EACH_ZONE_USER(NAME) };

	prepare();
	put_file(TREE "/mask", "%H\n");
	setenv("DATEMSK", TREE "/mask", 1);
	EXPECT_SERVED(offset_is(9));
	CHECK(!getenv("TZ"));
	setenv("TZ", "EAT-3", 1);
	CHECK(offset_is(3));
	unsetenv("TZ");
	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		EXPECT_SERVED(offset_is(9));
		setenv("TZ", "EAT-3", 1);
		load_inside_libc(users[i]);
		unsetenv("TZ");
		CHECK(offset_is(9));
	}
}

static bool hides_variables;

/* As bash does, whose variables are not always those in environ. */
__attribute__((visibility("default"))) char *getenv(const char *name)
{
	return hides_variables ? NULL : secure_getenv(name);
}

TEST(the_programs_own_getenv_is_not_asked, ABSOLUTE)
{
	prepare();
	hides_variables = true;
	EXPECT_SERVED(offset_is(9));
	setenv("TZ", "EAT-3", 1);
	CHECK(offset_is(3));
}

/* Near the changes of the clocks, and in an order on which ambiguous times depend. */
static void make_random_times(time_t (*make)(struct tm *), struct tm *results, int count)
{
	unsigned int seed = test_seed();

	for (struct tm *at = results; at < results + count; at++) {
		*at = (struct tm){ .tm_sec = rand_r(&seed) % 64 - 2,
				   .tm_min = rand_r(&seed) % 70,
				   .tm_hour = rand_r(&seed) % 5,
				   .tm_mday = rand_r(&seed) % 2 ? rand_r(&seed) % 40 : 28,
				   .tm_mon = (int[]){ 0, 2, 6, 9, 9, 11 }[rand_r(&seed) % 6],
				   .tm_year = rand_r(&seed) % 2 ? 101 : rand_r(&seed) % 150,
				   .tm_isdst = rand_r(&seed) % 4 - 2 };
		/* A time is served only if the last had its offset, as the next in a log would. */
		if ((at - results) % 8) {
			at->tm_year = at[-1].tm_year;
			at->tm_mon = at[-1].tm_mon;
		}
		at->tm_gmtoff += make(at) * 100000;
	}
}

TEST(mktime_agrees_with_libcs, ABSOLUTE)
{
	static const char *const zones[] = { ZONES "Europe/London", ZONES "America/New_York",
					     ZONES "Australia/Lord_Howe", ZONES "Pacific/Apia",
					     ZONES "Europe/Dublin" };
	static struct tm ours[5000], theirs[ARRAY_SIZE(ours)];
	time_t (*libcs)(struct tm *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "mktime");

	prepare();
	for (size_t zone = 0; zone < ARRAY_SIZE(zones); zone++) {
		struct spy_cell *spy;
		int tries = 0;

		set_zone(zones[zone]);
		make_random_times(libcs, theirs, ARRAY_SIZE(ours));
		make_random_times(libcs, theirs, ARRAY_SIZE(ours));
		do {
			CHECK(may_try_more(tries += ARRAY_SIZE(ours) / 5));
			spy = spy_begin();
			make_random_times(mktime, ours, ARRAY_SIZE(ours));
		} while (spy_end(spy) >= ARRAY_SIZE(ours) * 3 / 4);
		for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
			CHECK_EQ(ours[i].tm_gmtoff, theirs[i].tm_gmtoff);
			CHECK(!memcmp(&ours[i], &theirs[i],
				      offsetof(struct tm, tm_isdst) + sizeof(int)));
		}
		/* Leaves libc with the last word, for the next zone. */
		strftime((char[32]){ 0 }, 32, "%1s", &ours[0]);
	}
}

static time_t repeated_hour_after(int calls)
{
	time_t time;

	unsetenv("TZ");
	while (calls--)
		CHECK(makes(mktime));
	setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", 1);
	time = mktime(&(struct tm){ 0, 30, 1, 7, 10, 121, .tm_isdst = -1 });
	mktime(&(struct tm){ .tm_mday = 1, .tm_year = 121, .tm_isdst = -1 });
	return time;
}

TEST(an_ambiguous_time_in_a_new_zone_is_settled_as_libc_would, ABSOLUTE)
{
	prepare();
	CHECK_EQ(repeated_hour_after(1), repeated_hour_after(10 * STREAK));
}

TEST(each_conversion_has_the_zones_name_of_its_moment, ABSOLUTE)
{
	static const char *const each_format[] = { "%s %Z",  "%Z %s %Z", "%9s %Z",
						   "%s%s%Z", "%Z",	 "%F %s %Z" };
	__typeof__(strftime) *libcs = dlsym(dlopen("libc.so.6", RTLD_NOW), "strftime");
	const time_t in_2020 = 1579046400;

	prepare();
	set_zone(ZONES "Europe/Istanbul");
	EXPECT_SERVED(localtime(&in_2020));
	for (size_t i = 0; i < 4 * ARRAY_SIZE(each_format); i++) {
		const struct tm fields = { .tm_year = i % 2 ? 90 : 60,
					   .tm_mday = 15,
					   .tm_zone = i % 4 / 2 ? "" : NULL };
		char ours[64], theirs[64];

		CHECK(localtime(&in_2020) &&
		      strftime(ours, sizeof(ours), each_format[i / 4], &fields));
		CHECK(localtime(&in_2020) &&
		      libcs(theirs, sizeof(theirs), each_format[i / 4], &fields));
		CHECK_EQ(strcmp(ours, theirs), 0);
	}
}

static void make_times_in_thread(void)
{
	for (int i = 0; i < MANY / 10; i++)
		CHECK(makes(mktime));
}

TEST(threads_share_the_zone, ABSOLUTE)
{
	pthread_t threads[4];

	prepare();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(make_times_in_thread);
	for (int i = 0; i < 100; i++)
		set_zone(ZONES "Asia/Tokyo");
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		finish_thread(threads[i]);
}

/* SPDX-License-Identifier: MIT */
#include <limits.h>
#include <time.h>

#include "base/output.h"
#include "base/settings.h"
#include "unit.h"

START_TEST(formats_as_snprintf_does)
{
	char ours[128], theirs[128];
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		unsigned long long number = random_number(&seed);
		size_t size = 1 + number % sizeof(ours);
		struct text text = text_in(ours, size);
		int length;

#define SAMPLE                                                                      \
	"%d|%llu|%lld|%zx|%.*s|%c%%", (int)number, number, (long long)(0 - number), \
		(size_t)number, i % 9, "abcdef", 'z'
		text_printf(&text, SAMPLE);
		length = snprintf(theirs, size, SAMPLE);
		ck_assert_str_eq(ours, theirs);
		ck_assert(text.truncated == ((size_t)length >= size));
	}
}
END_TEST

START_TEST(splits_lists_as_people_type_them)
{
	static const char *const expected[] = { "a", "cpu/x=1,y=2/u", "b:k", "c" };
	const char *list = " a,, cpu/x=1, y=2/u\tb:k ,c,\r\n";
	char buffer[32];
	struct text item = TEXT_IN(buffer);

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		ck_assert(text_next_item(&list, &item));
		ck_assert_str_eq(buffer, expected[i]);
	}
	ck_assert(!text_next_item(&list, &item));
}
END_TEST

static const struct {
	const char *typed;
	uint64_t bytes; /* 0 if refused */
} sizes[] = {
	{ "65536", 65536 },
	{ "256K", 256 * KIB },
	{ " 2 gb ", 2 * GIB },
	{ "1.5MiB,", 1536 * KIB },
	{ "1T", 1024 * GIB },
	{ "1K", 0 },
	{ "-1M", 0 },
	{ "M", 0 },
	{ "1,5M", 0 },
	{ "1e9", 0 },
	{ "99999999999999999999G", 0 },
};

START_TEST(reads_sizes)
{
	struct settings settings = settings_defaults();
	char buffer[256];
	struct text problems = TEXT_IN(buffer);

	setting_apply(&settings, SETTING_MAX_SIZE, sizes[_i].typed, "here", &problems);
	ck_assert_uint_eq(settings.max_size, sizes[_i].bytes ? sizes[_i].bytes : UINT64_MAX);
	ck_assert(!problems.length == !!sizes[_i].bytes);
}
END_TEST

START_TEST(keeps_the_valid_part_of_a_setting)
{
	struct settings settings = settings_defaults();
	char buffer[256];
	struct text problems = TEXT_IN(buffer);

	setting_apply(&settings, SETTING_BUFFER, "100k", "size", &problems);
	setting_apply(&settings, SETTING_TRACE, "IO, slepe,Memory", "kinds", &problems);
	ck_assert_uint_eq(settings.buffer, 128 * KIB);
	ck_assert_uint_eq(settings.kinds, KIND_BIT(KIND_IO) | KIND_BIT(KIND_MEMORY));
	ck_assert_str_eq(buffer, "kinds: unknown value 'slepe'; did you mean 'sleep'?\n");
}
END_TEST

START_TEST(dates_the_output_as_strftime_does)
{
	char ours[PATH_MAX], theirs[64];
	time_t now;

	do {
		struct text path = TEXT_IN(ours);
		struct tm date;

		now = time(NULL);
		output_path(NULL, "a b", &path);
		ck_assert(strftime(theirs, sizeof(theirs), "/lttng-perf-a_b-%Y%m%d-%H%M%S",
				   gmtime_r(&now, &date)));
	} while (time(NULL) != now);
	ck_assert_str_eq(strrchr(ours, '/'), theirs);
}
END_TEST

void add_text_tests(TCase *tests)
{
	tcase_add_test(tests, formats_as_snprintf_does);
	tcase_add_test(tests, splits_lists_as_people_type_them);
	tcase_add_loop_test(tests, reads_sizes, 0, ARRAY_SIZE(sizes));
	tcase_add_test(tests, keeps_the_valid_part_of_a_setting);
	tcase_add_test(tests, dates_the_output_as_strftime_does);
}

/* SPDX-License-Identifier: MIT */
#include "base/output.h"

#include <string.h>
#include <time.h>

#include "base/sys.h"

#define SECONDS_PER_DAY 86400

static unsigned int days_in(unsigned int year, unsigned int month)
{
	static const uint8_t days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };

	return days[month] + (month == 1 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

static void add_pair(struct text *text, unsigned int number)
{
	text_printf(text, "%u%u", number / 10, number % 10);
}

/* In UTC and by hand: even gmtime_r() loads the time zone, which allocates and takes a lock. */
static void add_date_and_time(struct text *text)
{
	uint64_t now = (uint64_t)time(NULL);
	unsigned int day = (unsigned int)(now / SECONDS_PER_DAY), second = now % SECONDS_PER_DAY;
	unsigned int year = 1970, month = 0;

	while (day >= days_in(year, month)) {
		day -= days_in(year, month);
		month = (month + 1) % 12;
		year += !month;
	}
	text_printf(text, "%u", year);
	add_pair(text, month + 1);
	add_pair(text, day + 1);
	text_printf(text, "-");
	add_pair(text, second / 3600);
	add_pair(text, second / 60 % 60);
	add_pair(text, second % 60);
}

void output_path(const char *named, const char *program, struct text *path)
{
	if ((!named || *named != '/') && sys(SYS_getcwd, path->data, path->size) > 0) {
		path->length = strlen(path->data);
		text_printf(path, "%s", path->length > 1 ? "/" : "");
	}
	if (named) {
		text_printf(path, "%s", named);
		/* With "/" or "/." after it, the kernel would follow a symbolic link. */
		while (path->length > 1 && (path->data[path->length - 1] == '/' ||
					    !strcmp(path->data + path->length - 2, "/.")))
			path->data[--path->length] = '\0';
		return;
	}
	text_printf(path, "lttng-perf-");
	text_add_file_name(path, program);
	text_printf(path, "-");
	add_date_and_time(path);
}

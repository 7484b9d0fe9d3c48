/* SPDX-License-Identifier: MIT */
/*
 * The trace parsers, through to every view. The input is a process's metadata, stream and ring,
 * with SEPARATOR between them. It works in the current folder.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "code/names.h"
#include "profile/branches.h"
#include "profile/order.h"
#include "read/rings.h"
#include "read/trace.h"
#include "view/view.h"

#define SEPARATOR "<next file>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_files(const char *at, const char *end)
{
	static const char *const names[] = { "fuzzed/metadata", "fuzzed/stream-0", "fuzzed/.ring-0",
					     "fuzzed/.summary-0", "fuzzed/.symbols" };

	mkdir("fuzzed", 0700);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *next = memmem(at, (size_t)(end - at), SEPARATOR, strlen(SEPARATOR));
		size_t size = (size_t)((next ? next : end) - at);
		int fd;

		unlink(names[i]);
		if (size &&
		    ((fd = creat(names[i], 0600)) < 0 || write(fd, at, size) < 0 || close(fd)))
			abort();
		at = next ? next + strlen(SEPARATOR) : end;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct timelines timelines;
	struct profile *profile = profile_new(size % (BY_HOST + 1));
	FILE *nowhere = fopen("/dev/null", "w");
	char lines[128];
	struct text problems = TEXT_IN(lines);

	write_files((const char *)data, (const char *)data + size);
	profile->keeps_calls = true;
	timelines_start(&timelines, profile);
	profile->branches->shown = true;
	if (trace_read(&(struct trace_request){ (char *[]){ (char *)"fuzzed", NULL } }, profile)) {
		const struct view_options options = { .top = 5,
						      .branches = true,
						      .json_rows = 2000 };

		profile_name_code(profile);
		profile_sort(profile, "p99", &problems);
		view_table(profile, nowhere, &options);
		view_json(profile, nowhere, &options);
		view_csv(profile, nowhere);
		view_html(profile, &timelines, nowhere, &options);
	}
	timelines_clear(&timelines);
	profile_free(profile);
	fclose(nowhere);
	return 0;
}

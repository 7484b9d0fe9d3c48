/* SPDX-License-Identifier: MIT */
/*
 * Reads counters directly, with no trace.
 *
 *   cc counters.c $(pkg-config --cflags --libs lttng-perf) -o counters && ./counters
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <lttng-perf/lttng-perf.h>

static char table[1 << 22];

int main(void)
{
	struct lttng_perf_context *context;
	uint64_t before[3], after[3];
	int error = lttng_perf_context_create("task-clock,page-faults,cycles", &context);

	if (error) {
		fprintf(stderr, "cannot create the context: %s\n", strerror(-error));
		return 1;
	}
	lttng_perf_context_read(context, before);
	for (size_t i = 0; i < sizeof(table); i++)
		((volatile char *)table)[i] = 1;
	lttng_perf_context_read(context, after);

	for (unsigned int i = 0; i < 3; i++) {
		struct lttng_perf_counter_info info;

		if (lttng_perf_context_describe(context, i, &info))
			continue;
		if (before[i] == LTTNG_PERF_UNAVAILABLE || after[i] == LTTNG_PERF_UNAVAILABLE)
			printf("%-12s not measured\n", info.name);
		else
			printf("%-12s %" PRIu64 " (%s)\n", info.name, after[i] - before[i],
			       info.source);
	}
	lttng_perf_context_destroy(context);
	return 0;
}

/* SPDX-License-Identifier: MIT */
/*
 * Counters as fields of an LTTng-UST tracepoint. Use these inside LTTNG_UST_TP_FIELDS, with no
 * comma after them. See lttng_perf_field(3).
 */
#ifndef LTTNG_PERF_TRACEPOINT_H
#define LTTNG_PERF_TRACEPOINT_H

#include <lttng-perf/lttng-perf.h>
#include <lttng/tracepoint.h>

/* A field that holds the thread's count so far, or -1 if that was not measured. */
#define lttng_perf_field_named(field, counter) \
	lttng_ust_field_integer(int64_t, field, (int64_t)lttng_perf_counter_read(counter))

/* The same, for a counter written with underscores: lttng_perf_field(page_faults). */
#define lttng_perf_field(counter) lttng_perf_field_named(counter, #counter)

/* clang-format off */
#define lttng_perf_default_fields() \
	lttng_perf_field(task_clock) \
	lttng_perf_field(page_faults) \
	lttng_perf_field(context_switches) \
	lttng_perf_field(preempted_time)
/* clang-format on */

#endif

/* SPDX-License-Identifier: MIT */
/* An LTTng-UST tracepoint provider whose event carries counters. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROVIDER_H

#include <lttng-perf/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(shop, step,
	LTTNG_UST_TP_ARGS(int, request, const char *, what),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(int, request, request)
		lttng_ust_field_string(what, what)
		lttng_perf_field(page_faults)
		lttng_perf_field(context_switches)
		lttng_perf_field_named(cycles, "cycles:u")
	)
)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>

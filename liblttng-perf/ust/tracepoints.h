/* SPDX-License-Identifier: MIT */
/*
 * The lttng_perf:* tracepoints. They have a field for each counter, and the counters are known
 * only at start-up, so their descriptions are built then, from the table of events.
 */
#ifndef UST_TRACEPOINTS_H
#define UST_TRACEPOINTS_H

#include "tracer/sink.h"

/* Returns false if LTTng-UST refuses them. */
bool tracepoints_register(const struct sink_counters *counters);

/* For struct event_sink. */
uint32_t tracepoints_wanted(void);
bool tracepoints_write(const struct sink_event *event);

#endif

/* SPDX-License-Identifier: MIT */
/* What passes between the core and liblttng-perf-ust.so when LTTNG_PERF_MODE is lttng. */
#ifndef TRACER_SINK_H
#define TRACER_SINK_H

#include <signal.h>
#include <sys/types.h>

#include "store/metadata.h"

#define EVENT_BIT(id) ((uint32_t)1 << (id))

struct sink_event {
	const struct event *event;
	struct sample sample;
	pid_t pid, tid;
	bool nested; /* in a signal handler, inside another event */
};

struct event_sink {
	/* EVENT_BITs of those that some session wants. */
	uint32_t (*wanted)(void);
	void (*write)(const struct sink_event *event);
	/* Both are for the calling thread. The first may allocate, and comes under a shield. */
	void (*prepare_thread)(void);
	void (*mark_gap)(void);
	/* NULL if another library does this. */
	void (*before_fork)(sigset_t *signals);
	void (*after_fork_in_parent)(sigset_t *signals);
	void (*after_fork_in_child)(sigset_t *signals);
};

struct sink_counters {
	unsigned int count;
	char fields[LAYOUT_COUNTERS_MAX][FIELD_NAME_SIZE];
};

/* NULL in any other mode. */
EXPORTED const struct sink_counters *lttng_perf_private_sink_counters(void);
/* Starts sending events. NULL, at the process's end, sends the threads' totals and stops. */
EXPORTED void lttng_perf_private_set_sink(const struct event_sink *sink);
EXPORTED void lttng_perf_private_warn(const char *line);

#endif

/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_MODE=lttng: events go to LTTng-UST with their counters, and not to a ring. */
#ifndef TRACER_FORWARD_H
#define TRACER_FORWARD_H

#include "tracer/sink.h"
#include "tracer/state.h"

INLINE bool tracer_forwards(void)
{
	return tracer.settings.mode == MODE_LTTNG;
}

/* At start-up: loads liblttng-perf-ust.so. */
void forward_start(void);
void forward_event(const struct event *event, enum span_kind kind);

/* For a new thread, before its routine. LTTng's own threads are left out. */
void forward_begin_thread(uintptr_t routine);
/* Sends the totals of every thread. More events may follow. */
void forward_totals(void);

/* NULL while there is none, and always on LTTng's own threads. */
const struct event_sink *forward_sink(void);
void forward_set_sink(const struct event_sink *sink);

/* For each of LTTng's threads; and, under a shield, for a main thread that ends first. */
void forward_note_lttng_thread(void);
void forward_outlive_main(void);

#endif

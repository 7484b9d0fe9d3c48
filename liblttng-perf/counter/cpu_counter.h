/* SPDX-License-Identifier: MIT */
/*
 * A counter of whole CPUs: one pinned event for each that is online, shared by all threads. The
 * readers themselves notice hotplug, so the program gets no extra thread.
 */
#ifndef COUNTER_CPU_COUNTER_H
#define COUNTER_CPU_COUNTER_H

#include "counter/field.h"

struct cpu_counter;

/* These two need the process lock. A failed open leaves nothing behind. */
int cpu_counter_open(const struct counter_field *field, struct cpu_counter **counter);
void cpu_counter_close(struct cpu_counter *counter);

/*
 * Reads the caller's CPU. Two counts can be compared only if they have the same event_id.
 * Returns 0 or a negative errno: -EAGAIN while that CPU's event is not ready.
 */
int cpu_counter_read(struct cpu_counter *counter, uint64_t now, uint64_t *count,
		     uint64_t *event_id);

#endif

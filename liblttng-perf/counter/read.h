/* SPDX-License-Identifier: MIT */
/* Reads a thread's fields. With mapped sources it takes no system call and no lock. */
#ifndef COUNTER_READ_H
#define COUNTER_READ_H

#include "counter/thread_fields.h"
#include "kernel/usage.h"

/* When a reading was taken. */
struct moment {
	uint64_t time;
	uint64_t switch_head; /* while the switch ring's head stays here, only the task clock moves
			       */
};

/* One value per counter, or LTTNG_PERF_UNAVAILABLE. Safe in signal handlers. */
struct moment thread_fields_read(struct thread_fields *fields, uint64_t *values);
/* The same, without reading the clock unless some counter needs it. */
void thread_fields_read_values(struct thread_fields *fields, uint64_t *values);
/* The same for a thread other than the caller, under the process lock. Returns the time. */
uint64_t thread_fields_read_other(struct thread_fields *fields, uint64_t *values);

/* False if getrusage has no such count. */
bool usage_count(const struct thread_usage *usage, enum counter_kind kind, uint64_t *count);

#endif

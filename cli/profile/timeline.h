/* SPDX-License-Identifier: MIT */
/* What each thread was doing when, in a bounded number of equal slots. */
#ifndef PROFILE_TIMELINE_H
#define PROFILE_TIMELINE_H

#include "profile/stack.h"

#define TIMELINE_SLOTS 1024

enum thread_state {
	STATE_RUNNING,
	STATE_BLOCKED,
	STATE_PREEMPTED,
	STATE_COUNT
};

struct timeline {
	unsigned int width_bits; /* a slot's nanoseconds */
	uint64_t first; /* the first slot's start, in slots */
	uint64_t totals[STATE_COUNT]; /* the thread's, as far as they are entered */
	guint used;
	double slots[TIMELINE_SLOTS]
		    [STATE_COUNT]; /* a float would drop short stretches of a long run */
};

struct timelines {
	struct observer observer;
	GHashTable *by_thread;
	const struct profile_thread *thread;
	struct timeline *timeline;
	int cpu_column, preempted_column;
};

/* Before the profile is read. */
void timelines_start(struct timelines *timelines, struct profile *profile);
void timelines_clear(struct timelines *timelines);

#endif

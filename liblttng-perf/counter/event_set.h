/* SPDX-License-Identifier: MIT */
/* A thread's perf events that are read as counts, in groups that the kernel schedules together. */
#ifndef COUNTER_EVENT_SET_H
#define COUNTER_EVENT_SET_H

#include "counter/field.h"
#include "kernel/event.h"

#define GROUP_SIZE_MAX 16

struct set_event {
	const struct counter_field *field;
	unsigned int counter; /* its place in the context */
	struct event_code code;
	struct event_mapping mapping;
	struct descriptor descriptor; /* a leader's; or a member's that could not be mapped */
	struct event_reading carried; /* from before the program closed our descriptor */
	int error;
	bool placed;

	/* Only in a leader. */
	uint8_t group_size;
	uint8_t members[GROUP_SIZE_MAX]; /* in the kernel's order, the leader first */
	bool user_read;
	bool cheap;
};

struct event_set {
	uint64_t generation;
	pid_t tid;
	bool allow_user_read;
	unsigned int reopenings;
	uint32_t broken; /* counters that have missed something. The reader clears these. */
	unsigned int count;
	struct set_event events[];
};

/* Sums over each counter's events. */
struct set_reading {
	struct event_reading counters[COUNTERS_MAX];
	uint16_t errors[COUNTERS_MAX];
};

void event_set_add(struct event_set *set, const struct counter_field *field, unsigned int counter);
/* These two need the process lock. An event that fails has its error set, and spoils no other. */
void event_set_open(struct event_set *set);
void event_set_close(struct event_set *set);

struct counter_status event_set_status(const struct event_set *set, unsigned int counter);
const struct perf_event_mmap_page *event_set_page(const struct event_set *set,
						  unsigned int counter);
/* Fills the entries of the set's own counters. Another thread's are read by system call. */
void event_set_read(struct event_set *set, bool self, struct set_reading *reading);

#endif

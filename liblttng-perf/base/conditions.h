/* SPDX-License-Identifier: MIT */
/* LTTNG_PERF_KEEP: the spans that matter. */
#ifndef BASE_CONDITIONS_H
#define BASE_CONDITIONS_H

#include "base/text.h"

#define CONDITIONS_MAX 8

struct condition {
	char name[128]; /* duration, blocked, or a counter's */
	uint64_t least;
};

struct conditions {
	unsigned int count;
	struct condition list[CONDITIONS_MAX];
};

/* Adds the valid ones, and a line to problems for each of the others. */
void conditions_parse(struct conditions *conditions, const char *list, struct text *problems);

bool condition_is_on_counter(const struct condition *condition);

/* Reads a number such as 12, 1.5 or .5, and moves past it. Returns -1 if there is none. */
double take_decimal(const char **at);

/* The same with a unit: 10k or 2M, or as a time 250us or 1.5 s, in nanoseconds. */
double take_quantity(const char **at, bool *is_time);

#endif

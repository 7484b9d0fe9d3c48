/* SPDX-License-Identifier: MIT */
/* Two runs, span by span. */
#ifndef PROFILE_COMPARE_H
#define PROFILE_COMPARE_H

#include "profile/measure.h"

/* One column's amount per call. */
struct change {
	bool known;
	double before, after;
	double scatter; /* a difference up to this is within what the calls themselves vary by */
	double drift; /* and one up to this share is within what whole runs do */
};

struct span_change {
	const char *kind, *name;
	uint64_t calls[2]; /* before and after; one is 0 for a span that is new or has vanished */
	bool is_whole_run;
	struct change changes[];
};

struct comparison {
	GArray *counters; /* of struct profile_counter: the wall time, and what both measured */
	GPtrArray *rows; /* changes first, and the largest of them first */
	bool has_own_spans; /* regions or functions */
};

struct comparison compare_profiles(const struct profile *before, const struct profile *after);
void comparison_clear(struct comparison *comparison);

/* Infinite for a change from 0. */
double change_percent(const struct change *change);

bool change_is_real(const struct change *change);
bool change_exceeds(const struct change *change, double percent);
bool row_has_changed(const struct comparison *comparison, const struct span_change *row);

#endif
